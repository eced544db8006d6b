"""The rules of one requirement. Each folder writes its own part of the record, and only reads the others."""

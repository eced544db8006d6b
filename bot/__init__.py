"""reqbot's core: everything that does not depend on one outside service."""

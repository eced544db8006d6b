"""What ties a requirement to others."""

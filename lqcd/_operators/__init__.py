"""Linear operators on any space of fields, and their algebra."""

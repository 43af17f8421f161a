"""Models of users' own data: the search, and saving, running and exporting what it finds."""

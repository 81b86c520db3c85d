"""A module for each page. It reads what its template shows, for the app and for reports alike."""

"""Reading the photos, documents and voice notes that come with messages."""

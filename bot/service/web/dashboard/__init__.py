"""The dashboard: pages made on the server, with forms and no script."""

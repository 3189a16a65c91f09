"""Who may use a project: API keys, the dashboard's users and their sessions."""

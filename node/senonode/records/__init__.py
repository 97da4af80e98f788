"""What is stored about studies, results and deliveries, in SQLite or PostgreSQL."""

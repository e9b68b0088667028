"""The PostgreSQL copy of state and history: its migrations, its writer and its queries."""

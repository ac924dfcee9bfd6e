"""Read a SQL model into what each of its inputs does."""

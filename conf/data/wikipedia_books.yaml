# Wikipedia and books, from data.path and data.books_path or their default places, mixed by data.weights.
name: wikipedia_books

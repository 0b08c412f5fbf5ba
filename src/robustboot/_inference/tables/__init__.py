"""Tables of results: their cells, their rows' names and their markup. They know no model."""

"""A saved model: its file, its predictions and its exports. And `Stream`."""

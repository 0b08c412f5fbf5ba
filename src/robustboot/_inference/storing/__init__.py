"""What the file of every fit holds, and the model that it gives back."""

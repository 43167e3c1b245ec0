"""What a trained model does on its test rows, as numbers, pictures and one page."""

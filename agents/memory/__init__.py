"""Memory: past decisions with their outcomes, and the lessons drawn from them."""

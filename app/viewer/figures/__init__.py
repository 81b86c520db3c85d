"""Plotly figures as plain JSON. A colour is the name of one of the style sheet's variables."""

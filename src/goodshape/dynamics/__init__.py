"""Systems over time: their simulation, its sensitivities, and fitting by its error."""

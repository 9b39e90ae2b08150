"""Questions to a fitted model: its optimum, its sensitivities, and the next runs to make."""

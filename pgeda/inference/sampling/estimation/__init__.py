"""ln Z and weighted points of a component that is too wide for elimination."""

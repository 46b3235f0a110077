"""Long work from start to end. Each job can be called from Python, and reports through a callback."""

"""Mean-curvature flow on tricubic B-splines."""

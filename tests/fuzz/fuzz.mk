# Fuzz targets, property tests and the soak.

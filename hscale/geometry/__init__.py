"""Boxes, periods, polygons, rasters and warps."""

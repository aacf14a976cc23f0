from Cython.Build import cythonize
from setuptools import setup

setup(ext_modules=cythonize("binary_regression.pyx", build_dir="build"), py_modules=[])

from setuptools import Extension, setup

import hscale

extension = Extension("poisson_counts", ["poisson_counts.c"], include_dirs=[hscale.get_include()])
setup(ext_modules=[extension], py_modules=[])

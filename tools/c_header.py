"""Write hscale/include/hscale.h from the Cython declarations. Usage: python tools/c_header.py"""

import re
import textwrap
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "hscale"
TYPES = {
    **{name: f"hscale_{name.lower()}" for name in ("Status", "Basis", "Model")},
    **{name: f"hscale_{name.lower()}" for name in ("Plan", "Wavelet", "Chain")},
    "LogLikelihood": "hscale_log_likelihood",
    "bint": "int",
}
TEMPLATE = """\
/* hscale's kernels for extension modules in C and C++. hscale.get_include() is this folder.
 * Written by tools/c_header.py from cython_api.pxd: do not edit.
 *
 * There is nothing to link. Call hscale_import() once in each file that includes this one, with
 * the GIL, before any other function. The module's init function is the usual place.
 *
{preamble}
 */
#ifndef HSCALE_H
#define HSCALE_H

#include <Python.h>
#include <string.h>

#ifndef HSCALE_API_VERSION
#define HSCALE_API_VERSION {version}
#endif

#ifdef __cplusplus
extern "C" {{
#endif

{declarations}

static inline int hscale_import_function(PyObject* table, const char* name, void* pointer) {{
    PyObject* capsule = PyMapping_GetItemString(table, name);
    void* address;
    if (capsule == NULL) {{
        PyErr_Format(PyExc_ImportError,
                     "this module was built for a newer version of hscale's C interface, which has "
                     "%s; upgrade hscale", name);
        return -1;
    }}
    address = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    Py_DECREF(capsule);
    memcpy(pointer, &address, sizeof address);
    return address == NULL ? -1 : 0;
}}

/* Returns 0, or -1 with an exception set. It is an ImportError if the versions differ. */
static inline int hscale_import(void) {{
    PyObject *module = PyImport_ImportModule("hscale.cython_api"), *found, *table;
    long version = 0;
    int failed;
    if (module == NULL) return -1;
    if ((found = PyObject_GetAttrString(module, "VERSION")) != NULL) version = PyLong_AsLong(found);
    Py_XDECREF(found);
    if (version != HSCALE_API_VERSION) {{
        Py_DECREF(module);
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d of hscale's C interface, but the "
                     "installed hscale has version %ld; rebuild the module",
                     HSCALE_API_VERSION, version);
        return -1;
    }}
    table = PyObject_GetAttrString(module, "__pyx_capi__");
    Py_DECREF(module);
    if (table == NULL) return -1;
    failed = {imports};
    Py_DECREF(table);
    return failed ? -1 : 0;
}}

#ifdef __cplusplus
}}
#endif

#endif
"""


def comment(text):
    lines = [line[2:] for line in text.splitlines()]
    return "/* " + "\n * ".join(lines) + " */\n" if lines else ""


def in_c(text):
    text = re.sub(r"\w+", lambda word: TYPES.get(word[0], word[0]), " ".join(text.split()))
    text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")")
    # Lines break only between parameters.
    joined = text.replace(" ", "~").replace(",~", ", ")
    return textwrap.fill(joined, 100, subsequent_indent="    ").replace("~", " ")


def enumeration(name, body):
    members = re.findall(r"(\w+ = \d+)(?:  # (.*))?", body)
    lines = [f"    HSCALE_{value}," + (f" /* {note} */" if note else "") for value, note in members]
    return "\n".join(["typedef enum {", *lines, f"}} {TYPES[name]};"])


def header():
    source = (PACKAGE / "cython_api.pxd").read_text()
    preamble = source.split("\n\n")[0].split("#\n")[1]
    parts = [enumeration(*found) for found in re.findall(r"cdef enum (\w+):\n((?: .*\n)+)", source)]
    handles = re.findall(r'struct \w+ "(\w+)"', source)
    parts.append("\n".join(f"typedef struct {name} {name};" for name in handles))
    note, callback = re.search(r"((?:# .*\n)*)c(typedef [^#]*?) noexcept nogil", source).groups()
    parts.append(comment(note) + in_c(callback + ";"))
    functions = re.findall(r"((?:# .*\n)*)cdef ([\w *]+) (\w+)(\([^()]*\)) noexcept nogil", source)
    for note, result, name, parameters in functions:
        parts.append(comment(note) + in_c(f"static {result} (*hscale_{name}){parameters};"))
    return TEMPLATE.format(
        preamble="\n".join(" *" + line[1:] for line in preamble.splitlines()),
        version=re.search(r"built_for_version_(\d+)", source)[1],
        declarations="\n\n".join(parts),
        imports="\n        || ".join(
            f'hscale_import_function(table, "{name}", &hscale_{name})' for *_, name, _ in functions
        ),
    )


if __name__ == "__main__":
    (PACKAGE / "include/hscale.h").write_text(header())

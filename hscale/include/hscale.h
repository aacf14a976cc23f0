/* hscale's kernels for extension modules in C and C++. hscale.get_include() is this folder.
 * Written by tools/c_header.py from cython_api.pxd: do not edit.
 *
 * There is nothing to link. Call hscale_import() once in each file that includes this one, with
 * the GIL, before any other function. The module's init function is the usual place.
 *
 * Every function may be called without the GIL. Those that create or destroy a handle take it as
 * needed; the others neither take it nor allocate. Arrays are C-contiguous doubles that do not
 * overlap, and `count` says how many of them follow one another. Plans and wavelets never change,
 * so threads may share them, each with its own `work`. A chain belongs to one thread at a time.
 */
#ifndef HSCALE_H
#define HSCALE_H

#include <Python.h>
#include <string.h>

#ifndef HSCALE_API_VERSION
#define HSCALE_API_VERSION 1
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    HSCALE_OK = 0,
    HSCALE_BAD_ARGUMENT = 1, /* a NULL pointer, or a size or option out of range */
    HSCALE_NO_MEMORY = 2,
    HSCALE_NOT_FINITE = 3, /* an input is NaN or infinite, or a result overflows */
    HSCALE_CALLBACK_FAILED = 4,
    HSCALE_FAILED = 5, /* anything else, such as an interrupt */
} hscale_status;

typedef enum {
    HSCALE_COSINE = 0,
    HSCALE_FOURIER = 1,
    HSCALE_WAVELET = 2,
    HSCALE_PERIODIC_WAVELET = 3,
} hscale_basis;

typedef enum {
    HSCALE_DENSITY = 0, /* M = log of the integral of exp(theta) */
    HSCALE_POISSON = 1, /* M = the integral of exp(theta) - 1 */
} hscale_model;

typedef struct hscale_plan hscale_plan;
typedef struct hscale_wavelet hscale_wavelet;
typedef struct hscale_chain hscale_chain;

/* Set value[0] and all of `gradient`, and return 0. A value of -inf or NaN rejects the proposal. */
typedef int (*hscale_log_likelihood)(void* context, const double* c, double* value,
    double* gradient);

/* What went wrong. If this thread's latest failure had this status, it names the argument at fault,
 * and the text lasts until the thread's next failure. */
static const char* (*hscale_status_message)(hscale_status status);

/* A basis with `d` axes on its quadrature grid. Only wavelets read `moments`. */
static hscale_status (*hscale_plan_create)(hscale_basis basis, int d, const Py_ssize_t* shape,
    int moments, int oversampling, hscale_plan** plan);

static void (*hscale_plan_destroy)(hscale_plan* plan);

/* The numbers of coefficients, of nodes in all and on one axis, and of doubles in `work`.
 * Each is -1 for a bad argument. */
static Py_ssize_t (*hscale_plan_size)(const hscale_plan* plan);

static Py_ssize_t (*hscale_plan_nodes)(const hscale_plan* plan);

static Py_ssize_t (*hscale_plan_axis_nodes)(const hscale_plan* plan, int axis);

static Py_ssize_t (*hscale_plan_work)(const hscale_plan* plan);

/* Copy out the quadrature rule of one axis. */
static hscale_status (*hscale_plan_rule)(const hscale_plan* plan, int axis, double* nodes,
    double* weights);

/* From coefficients to values at the nodes, and the transpose. */
static hscale_status (*hscale_synthesize)(const hscale_plan* plan, Py_ssize_t count,
    const double* c, double* values, double* work);

static hscale_status (*hscale_adjoint)(const hscale_plan* plan, Py_ssize_t count,
    const double* values, double* c, double* work);

/* M for each array of coefficients, and its gradient unless that is NULL. */
static hscale_status (*hscale_log_partition)(const hscale_plan* plan, hscale_model model,
    Py_ssize_t count, const double* c, double* values, double* gradient, double* work);

/* The orthogonal wavelet transform of arrays whose `d` axes are powers of two. */
static hscale_status (*hscale_wavelet_create)(int d, const Py_ssize_t* shape, int moments,
    int periodic, hscale_wavelet** wavelet);

static void (*hscale_wavelet_destroy)(hscale_wavelet* wavelet);

static Py_ssize_t (*hscale_wavelet_work)(const hscale_wavelet* wavelet);

static hscale_status (*hscale_wavelet_transform)(const hscale_wavelet* wavelet, int inverse,
    Py_ssize_t count, const double* source, double* target, double* work);

/* A chain for the log posterior log_likelihood(c) - |c / sd|^2 / 2. It finds the mode from `start`
 * (NULL for zero), measures the curvature there, tunes its steps and warms up, in a few hundred
 * calls of log_likelihood. The arrays are copied, but `context` has to outlive the chain. */
static hscale_status (*hscale_chain_find)(Py_ssize_t size, hscale_log_likelihood log_likelihood,
    void* context, const double* sd, const double* start, unsigned long long seed,
    hscale_chain** chain);

/* The same, with a `centre` in place of the mode and a `covariance` in place of the curvature: a
 * matrix if `dense`, else its diagonal. Either may be NULL, and is then found. */
static hscale_status (*hscale_chain_create)(Py_ssize_t size, hscale_log_likelihood log_likelihood,
    void* context, const double* sd, const double* centre, const double* covariance, int dense,
    unsigned long long seed, hscale_chain** chain);

static void (*hscale_chain_destroy)(hscale_chain* chain);

/* The next draw, by one tuned transition. `log_posterior` and `acceptance` may be NULL. If the
 * callback fails, this returns at once and the chain stays where it is. */
static hscale_status (*hscale_chain_draw)(hscale_chain* chain, double* position,
    double* log_posterior, double* acceptance);

/* The same by `steps` rotations by `angle`, which is between 0 and pi. */
static hscale_status (*hscale_chain_step)(hscale_chain* chain, Py_ssize_t steps, double angle,
    double* position, double* log_posterior, double* acceptance);

static inline int hscale_import_function(PyObject* table, const char* name, void* pointer) {
    PyObject* capsule = PyMapping_GetItemString(table, name);
    void* address;
    if (capsule == NULL) {
        PyErr_Format(PyExc_ImportError,
                     "this module was built for a newer version of hscale's C interface, which has "
                     "%s; upgrade hscale", name);
        return -1;
    }
    address = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    Py_DECREF(capsule);
    memcpy(pointer, &address, sizeof address);
    return address == NULL ? -1 : 0;
}

/* Returns 0, or -1 with an exception set. It is an ImportError if the versions differ. */
static inline int hscale_import(void) {
    PyObject *module = PyImport_ImportModule("hscale.cython_api"), *found, *table;
    long version = 0;
    int failed;
    if (module == NULL) return -1;
    if ((found = PyObject_GetAttrString(module, "VERSION")) != NULL) version = PyLong_AsLong(found);
    Py_XDECREF(found);
    if (version != HSCALE_API_VERSION) {
        Py_DECREF(module);
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d of hscale's C interface, but the "
                     "installed hscale has version %ld; rebuild the module",
                     HSCALE_API_VERSION, version);
        return -1;
    }
    table = PyObject_GetAttrString(module, "__pyx_capi__");
    Py_DECREF(module);
    if (table == NULL) return -1;
    failed = hscale_import_function(table, "status_message", &hscale_status_message)
        || hscale_import_function(table, "plan_create", &hscale_plan_create)
        || hscale_import_function(table, "plan_destroy", &hscale_plan_destroy)
        || hscale_import_function(table, "plan_size", &hscale_plan_size)
        || hscale_import_function(table, "plan_nodes", &hscale_plan_nodes)
        || hscale_import_function(table, "plan_axis_nodes", &hscale_plan_axis_nodes)
        || hscale_import_function(table, "plan_work", &hscale_plan_work)
        || hscale_import_function(table, "plan_rule", &hscale_plan_rule)
        || hscale_import_function(table, "synthesize", &hscale_synthesize)
        || hscale_import_function(table, "adjoint", &hscale_adjoint)
        || hscale_import_function(table, "log_partition", &hscale_log_partition)
        || hscale_import_function(table, "wavelet_create", &hscale_wavelet_create)
        || hscale_import_function(table, "wavelet_destroy", &hscale_wavelet_destroy)
        || hscale_import_function(table, "wavelet_work", &hscale_wavelet_work)
        || hscale_import_function(table, "wavelet_transform", &hscale_wavelet_transform)
        || hscale_import_function(table, "chain_find", &hscale_chain_find)
        || hscale_import_function(table, "chain_create", &hscale_chain_create)
        || hscale_import_function(table, "chain_destroy", &hscale_chain_destroy)
        || hscale_import_function(table, "chain_draw", &hscale_chain_draw)
        || hscale_import_function(table, "chain_step", &hscale_chain_step);
    Py_DECREF(table);
    return failed ? -1 : 0;
}

#ifdef __cplusplus
}
#endif

#endif

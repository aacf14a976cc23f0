/* hscale from C or C++: the posterior of a Poisson process on cosines, all without the GIL. */
#include "hscale.h"

typedef struct {
    hscale_plan* plan;
    double exposure;
    const double* sums; /* of each cosine over the points */
    double* work;
} Data;

/* sums . c - exposure M(c) */
static int log_likelihood(void* context, const double* c, double* value, double* gradient) {
    const Data* data = (const Data*)context;
    hscale_status status =
        hscale_log_partition(data->plan, HSCALE_POISSON, 1, c, value, gradient, data->work);
    if (status == HSCALE_NOT_FINITE) { /* an overflow is a rejection, not an error */
        *value = -INFINITY;
        return 0;
    }
    *value *= -data->exposure;
    for (Py_ssize_t k = 0; k < hscale_plan_size(data->plan); k++) {
        *value += data->sums[k] * c[k];
        gradient[k] = data->sums[k] - data->exposure * gradient[k];
    }
    return status != HSCALE_OK;
}

/* `counts` has one entry for each of 2 * size cells, and `curves` a row of those for each draw. */
static hscale_status run(Py_ssize_t size, const double* counts, double exposure, const double* sd,
                         Py_ssize_t draws, double* curves) {
    Data data = {NULL, exposure, NULL, NULL};
    hscale_chain* chain = NULL;
    hscale_status status = hscale_plan_create(HSCALE_COSINE, 1, &size, 0, 2, &data.plan);
    if (status != HSCALE_OK) return status;
    double* sums = (double*)malloc((2 * size + hscale_plan_work(data.plan)) * sizeof(double));
    if (sums == NULL) {
        hscale_plan_destroy(data.plan);
        return HSCALE_NO_MEMORY;
    }
    double* c = sums + size;
    data.sums = sums;
    data.work = c + size;
    status = hscale_adjoint(data.plan, 1, counts, sums, data.work);
    if (status == HSCALE_OK)
        status = hscale_chain_find(size, log_likelihood, &data, sd, NULL, 0, &chain);
    for (Py_ssize_t i = 0; i < draws && status == HSCALE_OK; i++) {
        status = hscale_chain_draw(chain, c, NULL, NULL);
        if (status == HSCALE_OK)
            status = hscale_synthesize(data.plan, 1, c, curves + 2 * size * i, data.work);
    }
    hscale_chain_destroy(chain);
    hscale_plan_destroy(data.plan);
    free(sums);
    return status;
}

/* sample(counts, exposure, sd, out), on C-contiguous float64 arrays. */
static PyObject* sample(PyObject* Py_UNUSED(module), PyObject* arguments) {
    Py_buffer counts, sd, out;
    double exposure;
    if (!PyArg_ParseTuple(arguments, "y*dy*w*", &counts, &exposure, &sd, &out)) return NULL;
    if (counts.len == 0 || counts.len != 2 * sd.len) {
        PyErr_SetString(PyExc_ValueError, "counts must have two cells for each entry of sd");
    } else {
        hscale_status status;
        Py_BEGIN_ALLOW_THREADS
        status = run(sd.len / sizeof(double), (const double*)counts.buf, exposure,
                     (const double*)sd.buf, out.len / counts.len, (double*)out.buf);
        Py_END_ALLOW_THREADS
        if (status != HSCALE_OK) PyErr_SetString(PyExc_RuntimeError, hscale_status_message(status));
    }
    PyBuffer_Release(&counts);
    PyBuffer_Release(&sd);
    PyBuffer_Release(&out);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"sample", sample, METH_VARARGS, "Fill out with draws of the log intensity in each cell."},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "poisson_counts", NULL, -1, methods, NULL, NULL, NULL, NULL,
};

PyMODINIT_FUNC PyInit_poisson_counts(void) {
    if (hscale_import() < 0) return NULL;
    PyObject* module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module != NULL) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}

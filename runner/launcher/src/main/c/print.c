/* Makes a `print` one write. A step's streams are unbuffered, so that logs are live, in order, and whole after a kill;
   CPython then writes every word and every space on its own. */
#include "shim.h"

#define FAST_CALL_WITH_KEYWORDS 0x82
#define FROM_PYTHON IMPORTED __attribute__((weak))

FROM_PYTHON object PyUnicode_Type, PyLong_Type, PyFloat_Type, PyBool_Type, _Py_NoneStruct;
FROM_PYTHON object *PyObject_Str(object *value);
FROM_PYTHON object *PyObject_GetAttr(object *value, object *name);
FROM_PYTHON object *PyObject_CallFunctionObjArgs(object *function, ...);
FROM_PYTHON object *PyUnicode_FromStringAndSize(const char *text, intptr_t length);
FROM_PYTHON object *PyUnicode_InternFromString(const char *text);
FROM_PYTHON const char *PyUnicode_AsUTF8AndSize(object *text, intptr_t *length);
FROM_PYTHON object *PyDict_GetItem(object *names, object *name);
FROM_PYTHON void PyErr_Clear(void);
FROM_PYTHON void Py_IncRef(object *value);
FROM_PYTHON void Py_DecRef(object *value);

static fast_call *usual_print;
static object *sys_names, *own_stdout, *stdout_name, *write_name;

/* Turning these into text runs no code of the step's, which could print or fail halfway. */
static bool is_plain(const object *value) {
    const object *type = value->type;
    return type == &PyUnicode_Type || type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type ||
           value == &_Py_NoneStruct;
}

/* Null, with no error set, if the usual function has to do it. */
static object *line_of(object *const *arguments, intptr_t count) {
    char line[4096];
    intptr_t length = 0;
    for (intptr_t at = 0; at < count; at++) {
        object *text = is_plain(arguments[at]) ? PyObject_Str(arguments[at]) : NULL;
        intptr_t size = 0;
        const char *bytes = text ? PyUnicode_AsUTF8AndSize(text, &size) : NULL;
        bool fits = bytes && size < (intptr_t)sizeof line - length;
        if (fits) {
            __builtin_memcpy(line + length, bytes, (size_t)size);
            length += size;
            line[length++] = at + 1 < count ? ' ' : '\n';
        }
        Py_DecRef(text);
        if (!fits) {
            PyErr_Clear();
            return NULL;
        }
    }
    return PyUnicode_FromStringAndSize(line, length);
}

static object *print(object *self, object *const *arguments, intptr_t count, object *keywords) {
    bool is_usual = count && !keywords && PyDict_GetItem(sys_names, stdout_name) == own_stdout;
    object *line = is_usual ? line_of(arguments, count) : NULL;
    if (!line) return usual_print(self, arguments, count, keywords);
    object *write = PyObject_GetAttr(own_stdout, write_name);
    object *written = write ? PyObject_CallFunctionObjArgs(write, line, NULL) : NULL;
    Py_DecRef(write);
    Py_DecRef(line);
    if (!written) return NULL;
    Py_DecRef(written);
    Py_IncRef(&_Py_NoneStruct);
    return &_Py_NoneStruct;
}

/* The function stays the same object, with its name and its documentation. */
EXPORTED void slotrun_join_prints(struct builtin *function, object *names_of_sys, object *stream) {
    if (function->method->flags == FAST_CALL_WITH_KEYWORDS) {
        sys_names = names_of_sys;
        own_stdout = stream;
        stdout_name = PyUnicode_InternFromString("stdout");
        write_name = PyUnicode_InternFromString("write");
        usual_print = function->method->call;
        function->method->call = print;
    }
}

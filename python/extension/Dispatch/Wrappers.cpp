// `triton.autotune` and `triton.heuristics`, each of which adds keywords to a call.

#include "Dispatch/Dispatch.h"

#include <utility>

namespace tilewright::python {

namespace {

/// The keywords of a call, and more that are kept alive here.
struct Keywords {
  List<Keyword> all;
  List<Owned> kept;

  explicit Keywords(const Call &call)
      : all(call.arena, call.keywords.size() + 16), kept(call.arena, 32) {
    all.assign(call.keywords.begin(), call.keywords.end());
  }

  /// Replaces a keyword of that name, if it stands at `first` or later.
  void set(PyObject *key, PyObject *value, size_t first) {
    kept.emplace_back(Py_NewRef(key));
    kept.emplace_back(Py_NewRef(value));
    for (Keyword &keyword : std::span(all).subspan(first))
      if (PyObject_RichCompareBool(keyword.name, key, Py_EQ) == 1) {
        keyword.value = value;
        return;
      }
    all.push_back({key, value});
  }
};

} // namespace

static bool isList(PyObject *object) { return object && PyList_CheckExact(object); }
static bool isDict(PyObject *object) { return object && PyDict_CheckExact(object); }

/// `{**dict(zip(names, positional)), **keywords}`
static Owned argumentsByName(PyObject *names, const Call &call) {
  Owned all{PyDict_New()};
  size_t count = std::min<size_t>(call.positional.size(), PyList_Size(names));
  for (Py_ssize_t index = 0; PyObject *value : call.positional.first(count))
    if (!all || PyDict_SetItem(all.get(), PyList_GetItem(names, index++), value) != 0)
      return nullptr;
  for (auto [key, value] : call.keywords)
    if (!all || PyDict_SetItem(all.get(), key, value) != 0)
      return nullptr;
  return all;
}

Outcome runHeuristics(PyObject *heuristics, const Call &call) {
  Owned rules = attribute<"values">(heuristics);
  Owned names = isDict(rules.get()) ? attribute<"arg_names">(heuristics) : nullptr;
  if (!isList(names.get()))
    return decline();
  Keywords keywords(call);
  Owned all = argumentsByName(names.get(), call);
  PyObject *key = nullptr, *rule = nullptr;
  for (Py_ssize_t position = 0; all && PyDict_Next(rules.get(), &position, &key, &rule);) {
    Owned keptKey{Py_NewRef(key)}, keptRule{Py_NewRef(rule)}, copy{PyDict_Copy(all.get())};
    Owned value{copy ? PyObject_CallFunctionObjArgs(rule, copy.get(), nullptr) : nullptr};
    if (!value || PyDict_SetItem(all.get(), key, value.get()) != 0)
      return nullptr;
    keywords.set(key, value.get(), 0);
  }
  Owned inner = all ? attribute<"fn">(heuristics) : nullptr;
  return inner ? forward(inner.get(), {call.arena, call.positional, keywords.all}) : nullptr;
}

/// Null, with or without an error, if it has none.
static Owned dtypeOf(PyObject *value) {
  if (value == Py_None || PyLong_CheckExact(value) || PyFloat_CheckExact(value) ||
      PyBool_Check(value) || PyErr_Occurred())
    return nullptr;
  Owned dtype = attribute<"dtype">(value);
  if (!dtype && PyErr_ExceptionMatches(PyExc_AttributeError))
    PyErr_Clear();
  return dtype;
}

/// `str(dtype)`. Most tensors have the type of the last one.
static Owned nameOf(PyObject *dtype) {
  static PyObject *lastType = nullptr, *lastName = nullptr;
  if (dtype == lastType)
    return Owned(Py_NewRef(lastName));
  Owned spelled{PyObject_Str(dtype)};
  if (spelled) {
    Owned oldType{std::exchange(lastType, Py_NewRef(dtype))};
    Owned oldName{std::exchange(lastName, Py_NewRef(spelled.get()))};
  }
  return spelled;
}

/// As `names.index(key)`, or -1. Equal names are nearly always one object.
static Py_ssize_t positionOf(PyObject *key, PyObject *names) {
  for (Py_ssize_t index = 0, count = PyList_Size(names); index < count; ++index)
    if (PyList_GetItem(names, index) == key)
      return index;
  return PySequence_Contains(names, key) == 1 ? PySequence_Index(names, key) : -1;
}

/// The arguments that the tuner names as its key, and then the type of each tensor.
/// `dtypes` receives those of the positional arguments.
static Owned tuningKeyOf(PyObject *keys, PyObject *names, const Call &call, List<Owned> &dtypes) {
  Owned wanted{isList(keys) ? Py_NewRef(keys) : keys ? PySequence_List(keys) : nullptr};
  if (!wanted || std::ssize(call.positional) > PyList_Size(names))
    return nullptr;
  List<PyObject *> parts(call.arena, 32);
  List<Owned> kept(call.arena, 32);
  for (Py_ssize_t index = 0; index < PyList_Size(wanted.get()); ++index) {
    PyObject *key = kept.emplace_back(Py_NewRef(PyList_GetItem(wanted.get(), index))).get();
    Py_ssize_t position = positionOf(key, names);
    if (position >= 0 && position < std::ssize(call.positional))
      parts.push_back(call.positional[position]);
    else if (position >= 0)
      for (Keyword keyword : call.keywords)
        if (PyObject_RichCompareBool(keyword.name, key, Py_EQ) == 1)
          parts.push_back(keyword.value);
  }
  for (PyObject *value : call.positional)
    if (PyObject *dtype = dtypes.emplace_back(dtypeOf(value)).get())
      parts.push_back(kept.emplace_back(nameOf(dtype)).get());
  for (auto [key, value] : call.keywords.subspan(2))
    if (Owned dtype = dtypeOf(value); dtype && positionOf(key, names) >= 0)
      parts.push_back(kept.emplace_back(nameOf(dtype.get())).get());
  return PyErr_Occurred() ? nullptr : tupleOf(parts);
}

/// `tuner.cache`, which we have made a property. For the default device that need not run.
static Owned resultsOf(PyObject *tuner, const Fields &fields) {
  Owned driver = attribute<"_active">(triton.drivers);
  if (driver && itemOf(triton.isDefault, typeOf(driver.get())) == Py_True)
    return Owned(Py_XNewRef(fields.get<"cache">()));
  return attribute<"cache">(driver ? tuner : nullptr);
}

static Owned tunedConfigOf(PyObject *tuner, const Fields &fields, PyObject *names, const Call &call,
                           List<Owned> &dtypes) {
  PyObject *configs = fields.get<"configs">();
  if (!isList(configs))
    return nullptr;
  if (PyList_Size(configs) == 1)
    return Owned(Py_NewRef(PyList_GetItem(configs, 0)));
  Owned key = tuningKeyOf(fields.get<"keys">(), names, call, dtypes);
  Owned results = key ? resultsOf(tuner, fields) : nullptr;
  return Owned(isDict(results.get()) ? Py_XNewRef(itemOf(results.get(), key.get())) : nullptr);
}

/// As `config.all_kwargs()`. Returns false if the configuration is not an ordinary one.
static bool addConfig(const Fields &config, Keywords &keywords) {
  PyObject *constants = config.get<"kwargs">();
  if (!isDict(constants) || config.get<"pre_hook">() != Py_None)
    return false;
  size_t first = keywords.all.size();
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(constants, &position, &key, &value);)
    keywords.set(key, value, keywords.all.size());
  for (Keyword option : {Keyword{name<"num_warps">(), config.get<"num_warps">()},
                         {name<"num_ctas">(), config.get<"num_ctas">()},
                         {name<"num_stages">(), config.get<"num_stages">()},
                         {name<"maxnreg">(), config.get<"maxnreg">()},
                         {name<"ir_override">(), config.get<"ir_override">()}}) {
    if (!option.value)
      return false;
    if (option.value != Py_None)
      keywords.set(option.name, option.value,
                   itemOf(constants, option.name) ? first : keywords.all.size());
  }
  return true;
}

Outcome runAutotuner(PyObject *tuner, const Fields &fields, const Call &call) {
  List<Owned> dtypes(call.arena, call.positional.size());
  Owned names{Py_XNewRef(fields.get<"arg_names">())};
  Owned config =
      isList(names.get()) ? tunedConfigOf(tuner, fields, names.get(), call, dtypes) : nullptr;
  Owned inner{config ? Py_XNewRef(fields.get<"fn">()) : nullptr};
  Keywords keywords(call);
  if (!inner || !hasType(config.get(), triton.configType) ||
      attribute<"all_kwargs">(triton.configType).get() != triton.allKwargs ||
      !addConfig(Fields(config.get()), keywords))
    return decline();
  // Our property `nargs` names the members of this tuple, if anyone asks.
  if (!fields.set<"nargs">(tupleOf(call.positional).get()) ||
      !fields.set<"best_config">(config.get()))
    return nullptr;
  Owned kernel{forward(inner.get(), {call.arena, call.positional, keywords.all, dtypes})};
  return kernel && fields.set<"nargs">(Py_None) ? kernel.release() : nullptr;
}

} // namespace tilewright::python

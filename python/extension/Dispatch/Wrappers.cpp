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

static bool isList(const Owned &object) { return object && PyList_CheckExact(object.get()); }
static bool isDict(const Owned &object) { return object && PyDict_CheckExact(object.get()); }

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
  Owned names = isDict(rules) ? attribute<"arg_names">(heuristics) : nullptr;
  if (!isList(names))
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

/// `str(value.dtype)`; null, with or without an error, if it has none.
static Owned dtypeNameOf(PyObject *value) {
  if (value == Py_None || PyLong_CheckExact(value) || PyFloat_CheckExact(value) ||
      PyBool_Check(value))
    return nullptr;
  Owned dtype = attribute<"dtype">(value);
  if (!dtype && PyErr_ExceptionMatches(PyExc_AttributeError))
    PyErr_Clear();
  // Most tensors have the type of the last one.
  static PyObject *lastType = nullptr, *lastName = nullptr;
  if (dtype && dtype.get() != lastType)
    if (Owned spelled{PyObject_Str(dtype.get())}) {
      Owned oldType{std::exchange(lastType, dtype.release())};
      Owned oldName{std::exchange(lastName, Py_NewRef(spelled.get()))};
      return spelled;
    }
  return Owned(dtype && dtype.get() == lastType ? Py_NewRef(lastName) : nullptr);
}

/// The arguments that the tuner names as its key, and then the type of each tensor.
static Owned tuningKeyOf(PyObject *tuner, const Call &call) {
  Owned names = attribute<"arg_names">(tuner);
  Owned keys = isList(names) ? attribute<"keys">(tuner) : nullptr;
  Owned wanted{keys ? PySequence_Tuple(keys.get()) : nullptr};
  if (!wanted || std::ssize(call.positional) > PyList_Size(names.get()))
    return nullptr;
  List<PyObject *> parts(call.arena, 32);
  List<Owned> kept(call.arena, 32);
  auto isParameter = [&](PyObject *key) { return PySequence_Contains(names.get(), key) == 1; };
  for (Py_ssize_t index = 0; index < PyTuple_Size(wanted.get()); ++index) {
    PyObject *key = PyTuple_GetItem(wanted.get(), index);
    Py_ssize_t position = PySequence_Index(names.get(), key);
    if (position < 0 && !dropError())
      return nullptr;
    if (position >= 0 && position < std::ssize(call.positional))
      parts.push_back(call.positional[position]);
    else if (position >= 0)
      for (Keyword keyword : call.keywords)
        if (PyObject_RichCompareBool(keyword.name, key, Py_EQ) == 1)
          parts.push_back(keyword.value);
  }
  auto addType = [&](PyObject *value, PyObject *key) {
    if (Owned type = PyErr_Occurred() ? nullptr : dtypeNameOf(value);
        type && (!key || isParameter(key)))
      parts.push_back(kept.emplace_back(std::move(type)).get());
  };
  for (PyObject *value : call.positional)
    addType(value, nullptr);
  for (auto [key, value] : call.keywords.subspan(2))
    addType(value, key);
  return PyErr_Occurred() ? nullptr : tupleOf(parts);
}

static Owned tunedConfigOf(PyObject *tuner, const Call &call) {
  Owned configs = attribute<"configs">(tuner);
  if (!isList(configs))
    return nullptr;
  if (PyList_Size(configs.get()) == 1)
    return Owned(Py_NewRef(PyList_GetItem(configs.get(), 0)));
  Owned results = attribute<"cache">(tuner);
  Owned key = isDict(results) ? tuningKeyOf(tuner, call) : nullptr;
  return Owned(key ? Py_XNewRef(PyDict_GetItemWithError(results.get(), key.get())) : nullptr);
}

Outcome runAutotuner(PyObject *tuner, const Call &call) {
  Owned config = tunedConfigOf(tuner, call);
  if (!hasType(config.get(), triton.configType) ||
      attribute<"all_kwargs">(triton.configType).get() != triton.allKwargs ||
      attribute<"pre_hook">(config.get()).get() != Py_None)
    return decline();
  Owned constants = attribute<"kwargs">(config.get());
  Owned names = isDict(constants) ? attribute<"arg_names">(tuner) : nullptr;
  if (!isList(names))
    return decline();
  Keywords keywords(call);
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(constants.get(), &position, &key, &value);)
    keywords.set(key, value, keywords.all.size());
  for (PyObject *option : {name<"num_warps">(), name<"num_ctas">(), name<"num_stages">(),
                           name<"maxnreg">(), name<"ir_override">()}) {
    Owned setting{PyObject_GetAttr(config.get(), option)};
    if (!setting)
      return decline();
    if (setting.get() != Py_None)
      keywords.set(option, setting.get(), call.keywords.size());
  }
  Owned given = argumentsByName(names.get(), {call.arena, call.positional, {}});
  if (!given || PyObject_SetAttr(tuner, name<"nargs">(), given.get()) != 0 ||
      PyObject_SetAttr(tuner, name<"best_config">(), config.get()) != 0)
    return nullptr;
  Owned inner = attribute<"fn">(tuner);
  Owned kernel{inner ? forward(inner.get(), {call.arena, call.positional, keywords.all}) : nullptr};
  return kernel && PyObject_SetAttr(tuner, name<"nargs">(), Py_None) == 0 ? kernel.release()
                                                                          : nullptr;
}

} // namespace tilewright::python

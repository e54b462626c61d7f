"""The names that are file format. Add to these lists, and never take from them."""

import inspect
import pickle
import re
import runpy
import sys

import cloudpickle
import pytest
from processes import output_of, python
from toolchain import ROOT

import ironpickle as ip

STORED = ROOT / "tests/stored"
names_in = runpy.run_path(str(STORED / "scan.py"))["names_in"]


def pairs(table):
    return {(kind, name) for kind, names in table.items() for name in names.split()}


# What pickles import on purpose, by module.
IMPORTED = pairs(
    {
        "ironpickle._rebuild": """
            load load_with make finish plugin native_class extension attribute shell array known
            attach allocate construct fill storage NativeMeta HookHandle""",
        "ironpickle": """
            Error SaveError LoadError CorruptError SchemaError TrustError IncompatibleError Pickler
            Archive Encoder Decoder""",
        "cloudpickle.cloudpickle": """
            _builtin_type _empty_cell_value _file_reconstructor _function_setstate
            _get_dataclass_field_type_sentinel _make_cell _make_dict_items _make_dict_keys
            _make_dict_values _make_empty_cell _make_function _make_typevar dynamic_subimport
            subimport""",
    }
)

# The same, for classes that derive from a framework's.
IMPORTED_WITH_A_FRAMEWORK = pairs({"ironpickle._rebuild": "TorchLayer TorchLayerPart PaddleLayer"})

# What format 1 names by the private module that defined it.
IMPORTED_BY_ACCIDENT = pairs(
    {
        "ironpickle._archive": "open restore TensorInfo TypeInfo CodeInfo Archive.load",
        "ironpickle._classes": "Object",
        "ironpickle._compiler": "compile_plugin",
        "ironpickle._connection": "Decoder.loads Encoder.dumps",
        "ironpickle._containers": "FieldList FieldDict FieldSet",
        "ironpickle._dispatch": "register",
        "ironpickle._extensions": """
            register_pickle_by_value unregister_pickle_by_value list_registry_pickle_by_value""",
        "ironpickle._install": "install uninstall",
        "ironpickle._layer": """
            Layer.__call__ Layer.forward Layer.load_state_dict Layer.named_children
            Layer.named_parameters Layer.register_forward_hook Layer.register_forward_pre_hook
            Layer.state_dict""",
        "ironpickle._magic": "load_ipython_extension",
        "ironpickle._namespaces": "load_plugin",
        "ironpickle._native": "loads types Instance",
        "ironpickle._parameters": "save_parameters load_parameters read_parameters",
        "ironpickle._pickler": "dump dumps wrap Pickler.dump",
        "ironpickle._saving": "save",
        "ironpickle._sharing": "share Shared",
        "ironpickle._unpickler": "load",
    }
)

# What `make` and `finish` take: the package's own, and each adapter's.
REBUILDERS = {
    "core": """
        class class.state enum code globals submodules main main.state task
        bytecode function function.state cell dataclass.record reference reference.scope lazy
        evaluated evaluators type_variable type_parameter alias sentinel lazy_import
        owned late_keys pinned proxy proxy.state subclass
        attributes cache error method native native.half native.constructed native.checked
        lock rlock condition simple_queue context_variable
        dead_reference dead_proxy weak_method weak_set
        dlopen dlsym ctypes.library ctypes.function ctypes.data ctypes.pointers ctypes.reference
        ctypes.fields cffi.ffi cffi.tables cffi.named cffi.data cffi.pointer cffi.pointers
        cffi.extern swig.state swig.director
        source source.offer extension extension.offer extension.module
        library library.open library.find operators
        install shared""",
    "torch": """
        torch.tensor torch.tensor.state torch.subclass torch.module torch.state torch.parametrized
        torch.optimizer torch.closure torch.closure.state torch.compiled torch.compiled.module
        torch.compiler torch.name torch.script torch.script.state torch.graph torch.value
        torch.generator torch.device torch.custom_op torch.custom_op.state torch.exported
        torch.formulas""",
    "paddle": """
        paddle.tensor paddle.subclass paddle.place paddle.state paddle.program paddle.value
        paddle.holder paddle.static_function paddle.build_strategy paddle.hooks""",
    "jax": "jax.tensor jax.device",
    "keras": """
        keras.tensor keras.blank keras.state keras.tracker keras.tracked keras.optimizer
        keras.function keras.table keras.symbol keras.node keras.graph""",
}

IN_CONTAINERS = pairs(
    {
        "typed": """
            tuple set frozenset bytearray complex integer counter ordered_dict numpy_scalar
            read_only attributes torch.tensor paddle.tensor keras.tensor jax.tensor deque namespace
            simple_namespace path posix_path windows_path date datetime timedelta numpy_dtype random
            numpy_seeds numpy_bit_generator numpy_generator numpy_random_state torch.value""",
        "note": "python safetensors requires carries",
        "tensor": "value #0",
        "connection": "pickle definitions class slots groups",
        "type": "ironpickle.Layer ironpickle._Hooks ironpickle._Callable",
        "ironpickle.Layer": "__hooks__",
        "ironpickle._Hooks": "before after last_id before_many after_many training",
    }
) | {("type", "closure … at BUILD+OFFSET")}

# The keys of a tensor's details. Under the empty one, a Keras variable has its tf.Variable.
DETAILS = pairs(
    {
        "torch.tensor": """
            parameter requires_grad grad grad_dtype conjugate negative meta dtype device layout size
            indices coalesced""",
        "paddle.tensor": """
            name requires_grad persistable grad unallocated device parameter parameter.optimize_attr
            parameter.do_model_average parameter.need_clip parameter.is_distributed
            parameter.regularizer sparse sparse.layout sparse.shape sparse.rows sparse.indices
            sparse.sorted sparse.crows sparse.cols""",
        "jax.tensor": "dtype weak key devices axes sizes types spec",
        "keras.tensor": """
            mask indices dense_shape row_splits lengths shape dtype device path backend
            overwrite_with_gradient options options.name options.trainable options.autocast
            options.aggregation options.synchronization variable variable.name variable.trainable
            variable.shape variable.aggregation variable.synchronization""",
    }
) | {("keras.tensor", "")}

ALL = IMPORTED | IMPORTED_WITH_A_FRAMEWORK | IMPORTED_BY_ACCIDENT | IN_CONTAINERS | DETAILS
ALL |= pairs({"rebuilder": " ".join(REBUILDERS.values())})

# test_stored.py finds these in what a build of each release writes.
NEED_MACHINE_CODE = pairs(
    {"ironpickle._rebuild": "plugin extension construct", "typed": "attributes"}
) | {("type", "closure … at BUILD+OFFSET")}
NEED_A_COMPILED_MODULE = pairs(
    {
        "rebuilder": """
            cffi.extern swig.director extension extension.offer extension.module library
            library.open operators torch.formulas"""
    }
)
NEED_A_LIVE_SENDER = pairs({"rebuilder": "shared main main.state task"})
NEED_A_GPU = {(f"{framework}.tensor", "device") for framework in ("paddle", "keras")}


@pytest.fixture(scope="module")
def used():
    return set().union(*map(names_in, STORED.glob("[0-9]*")))


def test_the_stored_data_uses_every_name_that_can_be_stored(used):
    assert (
        ALL - used == NEED_MACHINE_CODE | NEED_A_COMPILED_MODULE | NEED_A_LIVE_SENDER | NEED_A_GPU
    )


def test_every_name_of_ours_in_the_stored_data_is_listed(used):
    kinds = {"rebuilder", "typed", "note", *(kind for kind, _ in DETAILS)}
    types = {name for kind, name in used if kind == "type"}
    modules = {kind for kind, _ in used if kind.startswith("ironpickle")} - types
    assert {one for one in used if one[0] in kinds | modules} - ALL == set()


def test_dumps_calls_only_the_listed_names_of_cloudpickle(tmp_path):
    output_of([sys.executable, STORED / "write.py", tmp_path, "definitions"])
    (tmp_path / "definitions/layers_under_stock_cloudpickle.pkl").unlink()
    called = {one for one in names_in(tmp_path) if one[0].startswith("cloudpickle")}
    assert len(called) > 5
    assert called - IMPORTED == set()


def test_a_stored_paddle_method_holds_its_layer_under_the_stored_attribute():
    assert b"_ironpickle_layer" in (STORED / "1/paddle/static_method.pkl").read_bytes()


def test_a_stock_unpickler_finds_every_imported_name():
    """Its process has not imported ironpickle. Users' pybind11 modules import `bind_class`."""
    names = sorted(IMPORTED | IMPORTED_BY_ACCIDENT | {("ironpickle._native", "bind_class")})
    program = f"""if True:
        import pickle
        for module, name in {names}:
            try:
                pickle.loads(b"\\x80\\x04c" + f"{{module}}\\n{{name}}\\n.".encode())
            except (AttributeError, ImportError) as error:
                print(module, name, error)
        """
    assert output_of([sys.executable, "-c", program]).decode() == ""


@pytest.mark.parametrize("pickler", [pickle, cloudpickle, ip], ids=lambda one: one.__name__)
def test_no_public_name_is_stored_by_a_private_module(pickler):
    public = [
        getattr(ip, name) for name in (*ip.__all__, "load_ipython_extension", "open", "reload")
    ]
    public = [one for one in public if callable(one)]
    assert {one.__module__ for one in public} == {"ironpickle"}
    methods = [
        method
        for cls in public
        if isinstance(cls, type)
        for name, method in vars(cls).items()
        if inspect.isfunction(method) and (name == "__call__" or not name.startswith("_"))
    ]
    assert ip.Layer.state_dict in methods
    data = pickler.dumps(public + methods)
    assert set(re.findall(rb"ironpickle\.(_[a-z]+)", data)) <= {b"_rebuild", b"_native"}
    assert pickle.loads(data) == public + methods


def test_make_finds_every_rebuilder_that_needs_no_framework():
    unknown = python(
        """
        from ironpickle._rebuild import make
        for name in data.decode().split():
            try:
                make(name)
            except TypeError:
                pass  # It was found, and wants its arguments.
            except ip.IncompatibleError:
                print(name)
        """,
        data=f"{REBUILDERS['core']} made_up".encode(),
    )
    assert unknown.split() == [b"made_up"]


@pytest.mark.parametrize(
    "group",
    [pytest.param(one, marks=() if one == "core" else pytest.mark.slow) for one in REBUILDERS],
)
def test_the_table_of_rebuilders_has_exactly_the_listed_names(group):
    adapter = "" if group == "core" else f"import ironpickle._adapters.{group}"
    late = "import ironpickle._rebuild, ironpickle._workers.install, ironpickle._workers.sharing"
    table = python(
        late, adapter, "from ironpickle._base.rebuilders import by_name; print(*by_name)"
    )
    assert set(table.decode().split()) == {*REBUILDERS["core"].split(), *REBUILDERS[group].split()}

"""Model files, and exchange with LIBSVM, scikit-learn, ONNX and C."""

from .._state.fields import ModelFileError
from .._state.versions import FORMAT_VERSION, unpickle
from ..table.model import TableModel
from .archive import load, save
from .c.export import to_c
from .libsvm.reader import load_libsvm
from .libsvm.writer import save_libsvm
from .onnx import to_onnx
from .sklearn.exporter import to_sklearn
from .sklearn.importer import from_sklearn

__all__ = [
    "FORMAT_VERSION",
    "ModelFileError",
    "TableModel",
    "from_sklearn",
    "load",
    "load_libsvm",
    "save",
    "save_libsvm",
    "to_c",
    "to_onnx",
    "to_sklearn",
    "unpickle",
]

from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
DIALECT_EVOGP: Dialect
DIALECT_GPLEARN: Dialect
DIALECT_OPERON: Dialect
DIALECT_PYSR: Dialect
DIALECT_STANDARD: Dialect
MATH_ACCURATE: Math
MATH_FAST: Math
METRIC_ACCURACY: Metric
METRIC_GPLEARN_SPEARMAN: Metric
METRIC_HUBER: Metric
METRIC_LOG_LOSS: Metric
METRIC_MAE: Metric
METRIC_MAX_ERROR: Metric
METRIC_MSE: Metric
METRIC_NMSE: Metric
METRIC_PEARSON: Metric
METRIC_R2: Metric
METRIC_RMSE: Metric
METRIC_SPEARMAN: Metric
NODE_ORDER_BREADTH_FIRST: NodeOrder
NODE_ORDER_POSTFIX: NodeOrder
NODE_ORDER_PREFIX: NodeOrder
OP_ABS: Op
OP_ACOS: Op
OP_ACOSH: Op
OP_ADD: Op
OP_AQ: Op
OP_ASIN: Op
OP_ASINH: Op
OP_ATAN: Op
OP_ATANH: Op
OP_CBRT: Op
OP_CEIL: Op
OP_CONSTANT: Op
OP_COS: Op
OP_COSH: Op
OP_CUBE: Op
OP_DEAP_DIV: Op
OP_DEAP_NUMPY_DIV: Op
OP_DIV: Op
OP_EQ: Op
OP_ERF: Op
OP_ERFC: Op
OP_EVOGP_DIV: Op
OP_EVOGP_GE: Op
OP_EVOGP_GT: Op
OP_EVOGP_INV: Op
OP_EVOGP_LE: Op
OP_EVOGP_LOOSE_DIV: Op
OP_EVOGP_LOOSE_INV: Op
OP_EVOGP_LOOSE_LOG: Op
OP_EVOGP_LOOSE_POW: Op
OP_EVOGP_LT: Op
OP_EVOGP_MAX: Op
OP_EVOGP_MIN: Op
OP_EXP: Op
OP_FINITE: Op
OP_FLOOR: Op
OP_GAMMA: Op
OP_GE: Op
OP_GPLEARN_DIV: Op
OP_GPLEARN_INV: Op
OP_GPLEARN_LOG: Op
OP_GT: Op
OP_IF: Op
OP_INV: Op
OP_LE: Op
OP_LOG: Op
OP_LOG10: Op
OP_LOG1P: Op
OP_LOG2: Op
OP_LOGABS: Op
OP_LT: Op
OP_MAX: Op
OP_MIN: Op
OP_MOD: Op
OP_MUL: Op
OP_MULADD: Op
OP_NE: Op
OP_NEG: Op
OP_POW: Op
OP_PYSR_AND: Op
OP_PYSR_ATANH_CLIP: Op
OP_PYSR_COND: Op
OP_PYSR_GE: Op
OP_PYSR_GT: Op
OP_PYSR_LE: Op
OP_PYSR_LT: Op
OP_PYSR_OR: Op
OP_PYSR_POW: Op
OP_RELU: Op
OP_ROUND: Op
OP_SIGMOID: Op
OP_SIGN: Op
OP_SIN: Op
OP_SINH: Op
OP_SQRT: Op
OP_SQRTABS: Op
OP_SQUARE: Op
OP_SUB: Op
OP_TAN: Op
OP_TANH: Op
OP_VARIABLE: Op
OP_WEIGHTED_VARIABLE: Op
PRECISION_FLOAT32: Precision
PRECISION_FLOAT64: Precision
STATUS_INVALID: Status
STATUS_NON_FINITE: Status
STATUS_OK: Status
STATUS_TOO_MANY_CONSTANTS: Status
VARIABLES_AUTO: Variables
VARIABLES_LABELS: Variables
VARIABLES_POSITIONS: Variables

class DatasetInfo(_message.Message):
    __slots__ = ["bytes", "shape", "short_id"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHORT_ID_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    shape: DatasetShape
    short_id: str
    def __init__(self, short_id: _Optional[str] = ..., shape: _Optional[_Union[DatasetShape, _Mapping]] = ..., bytes: _Optional[int] = ...) -> None: ...

class DatasetShape(_message.Message):
    __slots__ = ["columns", "has_target", "has_weights", "precision", "rows"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    HAS_TARGET_FIELD_NUMBER: _ClassVar[int]
    HAS_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    columns: int
    has_target: bool
    has_weights: bool
    precision: Precision
    rows: int
    def __init__(self, precision: _Optional[_Union[Precision, str]] = ..., rows: _Optional[int] = ..., columns: _Optional[int] = ..., has_target: bool = ..., has_weights: bool = ...) -> None: ...

class DropRequest(_message.Message):
    __slots__ = ["dataset_id", "residency"]
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    RESIDENCY_FIELD_NUMBER: _ClassVar[int]
    dataset_id: str
    residency: int
    def __init__(self, dataset_id: _Optional[str] = ..., residency: _Optional[int] = ...) -> None: ...

class DropResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class EvaluateRequest(_message.Message):
    __slots__ = ["dataset_id", "huber_delta", "linear_scaling", "math", "metric", "no_early_stop", "no_shared_subtrees", "rows", "trees"]
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    HUBER_DELTA_FIELD_NUMBER: _ClassVar[int]
    LINEAR_SCALING_FIELD_NUMBER: _ClassVar[int]
    MATH_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    NO_EARLY_STOP_FIELD_NUMBER: _ClassVar[int]
    NO_SHARED_SUBTREES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TREES_FIELD_NUMBER: _ClassVar[int]
    dataset_id: str
    huber_delta: float
    linear_scaling: bool
    math: Math
    metric: Metric
    no_early_stop: bool
    no_shared_subtrees: bool
    rows: Rows
    trees: Trees
    def __init__(self, dataset_id: _Optional[str] = ..., trees: _Optional[_Union[Trees, _Mapping]] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., math: _Optional[_Union[Math, str]] = ..., metric: _Optional[_Union[Metric, str]] = ..., linear_scaling: bool = ..., no_early_stop: bool = ..., no_shared_subtrees: bool = ..., huber_delta: _Optional[float] = ...) -> None: ...

class EvaluateResponse(_message.Message):
    __slots__ = ["fitness", "intercept", "problems", "slope", "status", "timing"]
    FITNESS_FIELD_NUMBER: _ClassVar[int]
    INTERCEPT_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    SLOPE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    fitness: bytes
    intercept: bytes
    problems: _containers.RepeatedCompositeFieldContainer[Problem]
    slope: bytes
    status: bytes
    timing: Timing
    def __init__(self, fitness: _Optional[bytes] = ..., status: _Optional[bytes] = ..., slope: _Optional[bytes] = ..., intercept: _Optional[bytes] = ..., problems: _Optional[_Iterable[_Union[Problem, _Mapping]]] = ..., timing: _Optional[_Union[Timing, _Mapping]] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ["dataset_id", "trees"]
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    TREES_FIELD_NUMBER: _ClassVar[int]
    dataset_id: str
    trees: Trees
    def __init__(self, dataset_id: _Optional[str] = ..., trees: _Optional[_Union[Trees, _Mapping]] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ["listing", "problems"]
    LISTING_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    listing: str
    problems: _containers.RepeatedCompositeFieldContainer[Problem]
    def __init__(self, listing: _Optional[str] = ..., problems: _Optional[_Iterable[_Union[Problem, _Mapping]]] = ...) -> None: ...

class FitConstantsRequest(_message.Message):
    __slots__ = ["fit_exponents", "fix_weights", "fixed", "iterations", "restarts", "scoring", "seed"]
    FIT_EXPONENTS_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    FIX_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    SCORING_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    fit_exponents: bool
    fix_weights: bool
    fixed: bytes
    iterations: int
    restarts: int
    scoring: EvaluateRequest
    seed: int
    def __init__(self, scoring: _Optional[_Union[EvaluateRequest, _Mapping]] = ..., iterations: _Optional[int] = ..., restarts: _Optional[int] = ..., seed: _Optional[int] = ..., fixed: _Optional[bytes] = ..., fix_weights: bool = ..., fit_exponents: bool = ...) -> None: ...

class FitConstantsResponse(_message.Message):
    __slots__ = ["constants", "scores"]
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    constants: bytes
    scores: EvaluateResponse
    def __init__(self, scores: _Optional[_Union[EvaluateResponse, _Mapping]] = ..., constants: _Optional[bytes] = ...) -> None: ...

class Formula(_message.Message):
    __slots__ = ["arity", "body"]
    ARITY_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    arity: int
    body: PackedTrees
    def __init__(self, arity: _Optional[int] = ..., body: _Optional[_Union[PackedTrees, _Mapping]] = ...) -> None: ...

class InfoRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class InfoResponse(_message.Message):
    __slots__ = ["datasets", "device", "device_description", "limits", "memory_limit", "memory_used", "operators", "version"]
    class LimitsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    OPERATORS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    datasets: _containers.RepeatedCompositeFieldContainer[DatasetInfo]
    device: str
    device_description: str
    limits: _containers.ScalarMap[str, int]
    memory_limit: int
    memory_used: int
    operators: _containers.RepeatedCompositeFieldContainer[OperatorInfo]
    version: str
    def __init__(self, version: _Optional[str] = ..., device: _Optional[str] = ..., device_description: _Optional[str] = ..., memory_used: _Optional[int] = ..., memory_limit: _Optional[int] = ..., datasets: _Optional[_Iterable[_Union[DatasetInfo, _Mapping]]] = ..., operators: _Optional[_Iterable[_Union[OperatorInfo, _Mapping]]] = ..., limits: _Optional[_Mapping[str, int]] = ...) -> None: ...

class OperatorInfo(_message.Message):
    __slots__ = ["arity", "name", "op"]
    ARITY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    arity: int
    name: str
    op: Op
    def __init__(self, op: _Optional[_Union[Op, str]] = ..., name: _Optional[str] = ..., arity: _Optional[int] = ...) -> None: ...

class PackedTrees(_message.Message):
    __slots__ = ["columns", "constants", "formulas", "lengths", "narrow_columns", "narrow_constants", "opcodes", "order"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    FORMULAS_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    NARROW_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    NARROW_CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    OPCODES_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    columns: bytes
    constants: bytes
    formulas: _containers.RepeatedCompositeFieldContainer[Formula]
    lengths: bytes
    narrow_columns: bool
    narrow_constants: bool
    opcodes: bytes
    order: NodeOrder
    def __init__(self, order: _Optional[_Union[NodeOrder, str]] = ..., opcodes: _Optional[bytes] = ..., columns: _Optional[bytes] = ..., constants: _Optional[bytes] = ..., lengths: _Optional[bytes] = ..., narrow_columns: bool = ..., narrow_constants: bool = ..., formulas: _Optional[_Iterable[_Union[Formula, _Mapping]]] = ...) -> None: ...

class ParseRequest(_message.Message):
    __slots__ = ["dataset_id", "trees"]
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    TREES_FIELD_NUMBER: _ClassVar[int]
    dataset_id: str
    trees: TextTrees
    def __init__(self, dataset_id: _Optional[str] = ..., trees: _Optional[_Union[TextTrees, _Mapping]] = ...) -> None: ...

class ParseResponse(_message.Message):
    __slots__ = ["problems", "trees"]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    TREES_FIELD_NUMBER: _ClassVar[int]
    problems: _containers.RepeatedCompositeFieldContainer[Problem]
    trees: PackedTrees
    def __init__(self, trees: _Optional[_Union[PackedTrees, _Mapping]] = ..., problems: _Optional[_Iterable[_Union[Problem, _Mapping]]] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ["case_errors", "dataset_id", "math", "rows", "trees"]
    CASE_ERRORS_FIELD_NUMBER: _ClassVar[int]
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    MATH_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TREES_FIELD_NUMBER: _ClassVar[int]
    case_errors: bool
    dataset_id: str
    math: Math
    rows: Rows
    trees: Trees
    def __init__(self, dataset_id: _Optional[str] = ..., trees: _Optional[_Union[Trees, _Mapping]] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., math: _Optional[_Union[Math, str]] = ..., case_errors: bool = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ["first_row", "problems", "trees", "values"]
    FIRST_ROW_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    TREES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    first_row: int
    problems: _containers.RepeatedCompositeFieldContainer[Problem]
    trees: bytes
    values: bytes
    def __init__(self, problems: _Optional[_Iterable[_Union[Problem, _Mapping]]] = ..., trees: _Optional[bytes] = ..., first_row: _Optional[int] = ..., values: _Optional[bytes] = ...) -> None: ...

class Problem(_message.Message):
    __slots__ = ["message", "tree"]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TREE_FIELD_NUMBER: _ClassVar[int]
    message: str
    tree: int
    def __init__(self, tree: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class RowBlock(_message.Message):
    __slots__ = ["column_major", "features", "target", "weights"]
    COLUMN_MAJOR_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    column_major: bool
    features: bytes
    target: bytes
    weights: bytes
    def __init__(self, features: _Optional[bytes] = ..., column_major: bool = ..., target: _Optional[bytes] = ..., weights: _Optional[bytes] = ...) -> None: ...

class RowSlice(_message.Message):
    __slots__ = ["count", "start", "step"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    count: int
    start: int
    step: int
    def __init__(self, start: _Optional[int] = ..., step: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class Rows(_message.Message):
    __slots__ = ["indices", "mask", "slice", "tree_masks"]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    SLICE_FIELD_NUMBER: _ClassVar[int]
    TREE_MASKS_FIELD_NUMBER: _ClassVar[int]
    indices: bytes
    mask: bytes
    slice: RowSlice
    tree_masks: bytes
    def __init__(self, slice: _Optional[_Union[RowSlice, _Mapping]] = ..., mask: _Optional[bytes] = ..., indices: _Optional[bytes] = ..., tree_masks: _Optional[bytes] = ...) -> None: ...

class TextTrees(_message.Message):
    __slots__ = ["dialect", "joined_trees", "trees", "variables"]
    DIALECT_FIELD_NUMBER: _ClassVar[int]
    JOINED_TREES_FIELD_NUMBER: _ClassVar[int]
    TREES_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    dialect: Dialect
    joined_trees: str
    trees: _containers.RepeatedScalarFieldContainer[str]
    variables: Variables
    def __init__(self, trees: _Optional[_Iterable[str]] = ..., variables: _Optional[_Union[Variables, str]] = ..., joined_trees: _Optional[str] = ..., dialect: _Optional[_Union[Dialect, str]] = ...) -> None: ...

class Timing(_message.Message):
    __slots__ = ["compile", "device", "total"]
    COMPILE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    compile: float
    device: float
    total: float
    def __init__(self, compile: _Optional[float] = ..., device: _Optional[float] = ..., total: _Optional[float] = ...) -> None: ...

class Trees(_message.Message):
    __slots__ = ["packed", "text"]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    packed: PackedTrees
    text: TextTrees
    def __init__(self, packed: _Optional[_Union[PackedTrees, _Mapping]] = ..., text: _Optional[_Union[TextTrees, _Mapping]] = ...) -> None: ...

class UploadHeader(_message.Message):
    __slots__ = ["labels", "shape"]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    shape: DatasetShape
    def __init__(self, shape: _Optional[_Union[DatasetShape, _Mapping]] = ..., labels: _Optional[_Iterable[str]] = ...) -> None: ...

class UploadRequest(_message.Message):
    __slots__ = ["block", "header"]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    block: RowBlock
    header: UploadHeader
    def __init__(self, header: _Optional[_Union[UploadHeader, _Mapping]] = ..., block: _Optional[_Union[RowBlock, _Mapping]] = ...) -> None: ...

class UploadResponse(_message.Message):
    __slots__ = ["dataset_id", "residency"]
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    RESIDENCY_FIELD_NUMBER: _ClassVar[int]
    dataset_id: str
    residency: int
    def __init__(self, dataset_id: _Optional[str] = ..., residency: _Optional[int] = ...) -> None: ...

class Precision(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class NodeOrder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Variables(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Dialect(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Math(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Metric(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

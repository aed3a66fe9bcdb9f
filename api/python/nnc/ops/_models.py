"""Whole graphs: a model to run, and the bodies of loops and branches."""

from collections.abc import Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element, SubElement

from .._errors import InvalidArgument
from .._options import SessionOptions
from .._session import InferenceSession
from ._nodes import Input, Node, Output, Passing, as_output, needed_by, pack

Outputs: TypeAlias = Node | Output | Sequence[Node | Output]
_Entry: TypeAlias = tuple[str, Node, dict[str, int]]  # of a port map: tag, inner layer, attributes


def _of_type(nodes: Sequence[Node], type_name: str) -> list[Node]:
    return [node for node in nodes if node.get_type_name() == type_name]


def _results(outputs: Outputs) -> list[Node]:
    """A node stands for all its outputs."""
    results: list[Node] = []
    for each in [outputs] if isinstance(outputs, Node | Output) else outputs:
        if isinstance(each, Passing):
            results.append(each)
        else:
            values = each.outputs() if isinstance(each, Node) else [each]
            results += [Passing("Result", [value]) for value in values]
    return results


class Model:
    """Model(results, parameters) or Model(results, sinks, parameters), as in OpenVINO."""

    def __init__(self, results: Outputs, *lists: Sequence[Node] | str, name: str = "") -> None:
        given = [node for each in lists if not isinstance(each, str) for node in each]
        given = _results(results) + given
        self.parameters = _of_type(given, "Parameter")
        self.results = _of_type(given, "Result")
        self.sinks = _of_type(given, "Assign")
        if len({*self.parameters, *self.results, *self.sinks}) != len(given):
            raise InvalidArgument("the inputs must be parameters, and each must be listed once")
        self._nodes = needed_by(self.parameters + self.results + self.sinks)
        for node in _of_type(self._nodes, "Parameter")[len(self.parameters) :]:
            raise InvalidArgument(f"{node!r} is needed, but is not among the inputs")
        assigned = {node._attributes["variable_id"] for node in _of_type(self._nodes, "Assign")}
        for node in _of_type(self._nodes, "ReadValue"):
            if node._attributes["variable_id"] not in assigned:
                raise InvalidArgument(f"{node!r} never changes: list its assign among the sinks")

    def get_parameters(self) -> list[Node]:
        return list(self.parameters)

    def get_results(self) -> list[Node]:
        return list(self.results)

    def _result_for(self, value: Node | Output) -> Node:
        output = as_output(value)
        for result in self.results:
            if output in (result.output(0), result.input_value(0)):
                return result
        raise InvalidArgument(f"{output.node!r} is no result of the body")

    def _write(self, net: Element, weights: bytearray) -> None:
        layers, edges = SubElement(net, "layers"), SubElement(net, "edges")
        for node in self._nodes:
            layer = node._layer(weights)
            layer.set("name", node.friendly_name)
            layers.append(layer)
            if node.get_type_name() == "Result":
                _describe_result(node, layer)
            else:
                ports = SubElement(layer, "output")
                for output in node.outputs():
                    port = str(node.get_input_size() + output.index)
                    SubElement(ports, "port", id=port, names=_escaped(output.get_any_name()))
            for place, source in enumerate(node.input_values()):
                while source.node.get_type_name() == "Result":
                    source = source.node.input_value(0)
                ends = {
                    "from-layer": source.node._number,
                    "from-port": source.node.get_input_size() + source.index,
                    "to-layer": node._number,
                    "to-port": place,
                }
                SubElement(edges, "edge", {key: str(value) for key, value in ends.items()})


def _escaped(name: str) -> str:
    return name.replace(",", "\\,")


def _describe_result(result: Node, layer: Element) -> None:
    own, source = result.output(0), result.input_value(0)
    is_named = own.get_names() or (result.friendly_name != result.name and not source.get_names())
    layer.set("output_names", _escaped((own if is_named else source).get_any_name()))
    for port in layer.iter("port"):
        port.set("precision", source.get_element_type().name)
        for size in source.get_partial_shape():
            SubElement(port, "dim").text = str(size) if size.is_static else "-1"


def model(
    outputs: Outputs,
    inputs: Node | Sequence[Node],
    sinks: Sequence[Node] = (),
    sess_options: SessionOptions | None = None,
    **options: object,
) -> InferenceSession:
    """A session that computes `outputs` from the parameters `inputs`. `sinks` are assign nodes."""
    net, weights = Element("net", version="11"), bytearray()
    Model(outputs, sinks, [inputs] if isinstance(inputs, Node) else inputs)._write(net, weights)
    settings = SessionOptions() if sess_options is None else sess_options
    return InferenceSession(pack(net, weights), settings, **options)  # type: ignore[arg-type]


class _WithBodies(Node):
    """A node that is told its bodies and ports one by one. It is typed once it has an output."""

    def __init__(self, type_name: str, inputs: Sequence[Input], maps: dict[str, str]) -> None:
        self._maps = maps  # the name of each body's port map
        self._bodies: dict[str, Model] = {}
        self._entries: dict[str, list[_Entry]] = {body: [] for body in maps}
        self._output_count = 0
        super().__init__(type_name, inputs)

    def _is_complete(self) -> bool:
        bound = {inner for entries in self._entries.values() for _, inner, _ in entries}
        return self._output_count > 0 and all(
            parameter in bound for body in self._bodies.values() for parameter in body.parameters
        )

    def _body(self, name: str = "body") -> Model:
        if name not in self._bodies:
            raise InvalidArgument(f"{self.friendly_name!r} has no {name} yet")
        return self._bodies[name]

    def _add_input(self, value: Input, parameters: dict[str, Node | None], **parts: int) -> None:
        for body, parameter in parameters.items():
            if parameter is not None:
                port = {"external_port_id": len(self._inputs)}
                self._entries[body].append(("input", parameter, port | parts))
        self._inputs.append(as_output(value))
        self._known = None

    def _add_output(self, values: dict[str, Node | Output], **parts: int) -> Output:
        for body, value in values.items():
            port = {"external_port_id": self._output_count}
            self._entries[body].append(
                ("output", self._body(body)._result_for(value), port | parts)
            )
        self._output_count += 1
        self._known = None
        if self._is_complete():
            self._facts()
        return Output(self, self._output_count - 1)

    def _layer(self, weights: bytearray) -> Element:
        layer = super()._layer(weights)
        for body, map_name in self._maps.items():
            self._body(body)._write(SubElement(layer, body), weights)
            port_map = SubElement(layer, map_name)
            for tag, inner, attributes in self._entries[body]:
                spelled = {key: str(value) for key, value in attributes.items()}
                entry = SubElement(port_map, tag, spelled, internal_layer_id=str(inner._number))
                if attributes["external_port_id"] < 0:
                    purpose = "current_iteration" if tag == "input" else "execution_condition"
                    entry.set("purpose", purpose)
        return layer


class if_op(_WithBodies):
    def __init__(self, execution_condition: Input) -> None:
        maps = {"then_body": "then_port_map", "else_body": "else_port_map"}
        super().__init__("If", [execution_condition], maps)

    def set_then_body(self, body: Model) -> None:
        self._bodies["then_body"] = body

    def set_else_body(self, body: Model) -> None:
        self._bodies["else_body"] = body

    def set_input(
        self, value: Input, then_parameter: Node | None, else_parameter: Node | None
    ) -> None:
        self._add_input(value, {"then_body": then_parameter, "else_body": else_parameter})

    def set_output(self, then_result: Node, else_result: Node) -> Output:
        return self._add_output({"then_body": then_result, "else_body": else_result})


class _Iterator(_WithBodies):
    def __init__(self, type_name: str, inputs: Sequence[Input]) -> None:
        self._back_edges: list[tuple[Node, Node]] = []
        super().__init__(type_name, inputs, {"body": "port_map"})

    def set_function(self, body: Model) -> None:
        self._bodies["body"] = body

    set_body = set_function

    def set_invariant_input(self, body_parameter: Node, value: Input) -> None:
        self._add_input(value, {"body": body_parameter})

    def set_merged_input(
        self, body_parameter: Node, initial_value: Input, successive_value: Node | Output
    ) -> None:
        self._back_edges.append((self._body()._result_for(successive_value), body_parameter))
        self._add_input(initial_value, {"body": body_parameter})

    def set_sliced_input(
        self,
        parameter: Node,
        value: Input,
        start: int,
        stride: int,
        part_size: int,
        end: int,
        axis: int,
    ) -> None:
        parts = {"start": start, "stride": stride, "part_size": part_size, "end": end, "axis": axis}
        self._add_input(value, {"body": parameter}, **parts)

    def get_iter_value(self, body_value: Node | Output, iteration: int = -1) -> Output:
        if iteration != -1:
            raise InvalidArgument("only the value of the last iteration, -1, can be an output")
        return self._add_output({"body": body_value})

    def get_concatenated_slices(
        self, value: Node | Output, start: int, stride: int, part_size: int, end: int, axis: int
    ) -> Output:
        parts = {"start": start, "stride": stride, "part_size": part_size, "end": end, "axis": axis}
        return self._add_output({"body": value}, **parts)

    def _layer(self, weights: bytearray) -> Element:
        layer = super()._layer(weights)
        edges = SubElement(layer, "back_edges")
        for source, target in self._back_edges:
            ends = {"from-layer": str(source._number), "to-layer": str(target._number)}
            SubElement(edges, "edge", ends)
        return layer


class tensor_iterator(_Iterator):
    def __init__(self) -> None:
        super().__init__("TensorIterator", [])


class loop(_Iterator):
    def __init__(self, trip_count: Input, execution_condition: Input) -> None:
        super().__init__("Loop", [trip_count, execution_condition])

    def set_special_body_ports(self, special_body_ports: Sequence[int]) -> None:
        """Which parameter is the iteration, and which result the condition. -1 is none."""
        iteration, condition = special_body_ports
        inner = {"external_port_id": -1}
        if iteration >= 0:
            self._entries["body"].append(("input", self._body().parameters[iteration], inner))
        if condition >= 0:
            self._entries["body"].append(("output", self._body().results[condition], inner))
        self._known = None

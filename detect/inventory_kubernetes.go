package detect

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/problem"
)

// A kubeObject is a Node, or a List of them.
type kubeObject struct {
	Kind     string
	Items    []kubeObject
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
	}
	Status struct {
		Capacity, Allocatable map[string]json.RawMessage // quantities are strings or numbers
		NodeInfo              struct{ Architecture string }
	}
}

// readKubernetes reads the JSON value that text begins with, and returns its length.
func (r *inventoryReader) readKubernetes(text string, firstLine int) (int, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	var object kubeObject
	if err := decoder.Decode(&object); err != nil {
		line := firstLine
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += strings.Count(text[:min(int(syntax.Offset), len(text))], "\n")
		}
		return 0, problem.New("line %d: cannot read the JSON: %w", line, err).
			Fix("give the whole output of `kubectl get nodes -o json`")
	}
	if object.Items == nil {
		object.Items = []kubeObject{object}
	}
	for _, item := range object.Items {
		if item.Kind == "Node" || item.Kind == "" {
			r.readNode(item)
		}
	}
	r.isFromProgram = true
	return int(decoder.InputOffset()), nil
}

// describedLabel matches a label of kubectl describe. A taint has a colon after its value.
var describedLabel = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:Labels:\s+)?([\w./-]+)=([\w.-]*)$`) })

// readDescribedNode reads a line of kubectl describe node into the host's report.
func (r *inventoryReader) readDescribedNode(line inventoryLine) {
	label := describedLabel().FindStringSubmatch(line.text)
	if open := line.host.report; label != nil && open.node.Metadata.Name == "" {
		// Where grep has taken the names away, only the order of the lines parts the nodes.
		if _, isRepeated := open.node.Metadata.Labels[label[1]]; isRepeated || len(open.node.Status.Capacity) > 0 {
			r.closeReport(open)
			r.openReport(line, nodeReport)
		}
	}
	node := &line.host.report.node
	if node.Metadata.Labels == nil {
		node.Metadata.Labels, node.Metadata.Annotations, node.Status.Capacity = map[string]string{}, map[string]string{}, map[string]json.RawMessage{}
		r.reports++
	}
	switch key, value := keyAndValue(strings.TrimPrefix(line.text, "Annotations:")); {
	case label != nil:
		node.Metadata.Labels[label[1]] = label[2]
	case key == "name":
		node.Metadata.Name = value
	case key == "architecture":
		node.Status.NodeInfo.Architecture = value
	case !strings.HasPrefix(key, "nvidia.com/") || value == "" || !isNumeric(value):
		node.Metadata.Annotations[key] = value
	case node.Status.Capacity[key] == nil: // the capacity comes before what is allocatable
		node.Status.Capacity[key] = json.RawMessage(value)
	}
}

func (r *inventoryReader) isInNodeReport() bool {
	open := r.hosts[""].report
	return open != nil && open.kind == nodeReport
}

// isAnnotation tells the JSON that kubectl describe quotes, often cut short, from the start of kubectl get -o json.
func (r *inventoryReader) isAnnotation(line string) bool {
	if line == "{" || !r.isInNodeReport() {
		return false
	}
	// The annotations come before the line "Capacity:", which is kept like any other key.
	_, hasReachedCapacity := r.hosts[""].report.node.Metadata.Annotations["capacity"]
	return !hasReachedCapacity
}

// readNode prefers the labels of NVIDIA's GPU feature discovery to those of the clouds.
func (r *inventoryReader) readNode(node kubeObject) {
	where, labels := "node "+node.Metadata.Name, node.Metadata.Labels
	seen := gencode.Target{Name: r.gpuNameOf(labels)}
	seen.Arch, _ = parseKnownArch(joinLabels(labels, "gpu.compute.major", "gpu.compute.minor"))
	if seen.Arch.Capability == 0 && seen.Name == "" {
		if node.hasNVIDIAGPU() {
			r.unidentified.add(where, "it has an NVIDIA GPU, and no label says which",
				"install NVIDIA's GPU feature discovery, or import the output of `"+smiQuery+"` from that node")
		}
		return
	}
	seen.Driver = r.parseReportedDriver(where, cmp.Or(
		joinLabels(labels, "cuda.driver-version.full"),
		joinLabels(labels, "cuda.driver-version.major", "cuda.driver-version.minor", "cuda.driver-version.revision"),
		joinLabels(labels, "cuda.driver.major", "cuda.driver.minor", "cuda.driver.rev")))
	seen.CUDA, _ = gencode.ParseVersion(cmp.Or(
		joinLabels(labels, "cuda.runtime-version.full"),
		joinLabels(labels, "cuda.runtime.major", "cuda.runtime.minor")))
	if labels["kubernetes.io/os"] == "windows" {
		seen.OS = gencode.Windows
	}
	seen.Processor, _ = gencode.ParseProcessor(cmp.Or(node.Status.NodeInfo.Architecture, labels["kubernetes.io/arch"], labels["beta.kubernetes.io/arch"]))
	r.add(where, seen)
	if node.hasUnlabelledGPUs() {
		r.unidentified.add(where, "it offers more GPUs than its labels count, so it has a second model that they do not name",
			"import the output of `"+smiQuery+"` from that node")
	}
}

// hasUnlabelledGPUs finds a node with two models. GPU feature discovery then
// labels one of them, and counts only that one.
func (node kubeObject) hasUnlabelledGPUs() bool {
	// HAMi offers each GPU several times without saying so in a label.
	if _, isSplit := node.Metadata.Annotations["hami.io/node-nvidia-register"]; isSplit {
		return false
	}
	number := func(quantity string) int {
		n, _ := strconv.Atoi(strings.Trim(quantity, `"`))
		return n
	}
	labels, capacity := node.Metadata.Labels, node.Status.Capacity
	labelled := number(labels["nvidia.com/gpu.count"]) * max(1, number(labels["nvidia.com/gpu.replicas"]))
	offered := number(string(capacity["nvidia.com/gpu"])) + number(string(capacity["nvidia.com/gpu.shared"]))
	return labelled > 0 && offered > labelled
}

// gpuNameOf returns the first name that the catalogue knows, or else the first name of an NVIDIA GPU.
func (r *inventoryReader) gpuNameOf(labels map[string]string) string {
	unknown := ""
	for _, key := range []string{
		"nvidia.com/gpu.product", "cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator",
		"eks.amazonaws.com/instance-gpu-name", "karpenter.k8s.aws/instance-gpu-name", "karpenter.azure.com/sku-gpu-name",
		"aliyun.accelerator/nvidia_name", "gpu.nvidia.com/class", "accelerator",
	} {
		name := labels[key]
		if r.isKnown(name) {
			return name
		}
		if strings.Contains(key, "nvidia") || strings.HasPrefix(name, "nvidia-") {
			unknown = cmp.Or(unknown, name)
		}
	}
	// Private clouds number their machine types, and 4090 is then no GPU.
	instance := cmp.Or(labels["node.kubernetes.io/instance-type"], labels["beta.kubernetes.io/instance-type"])
	if strings.ContainsAny(instance, ".-_") && r.isKnown(instance) {
		return instance
	}
	return unknown
}

// joinLabels joins the values of NVIDIA's labels with dots, up to the first that is missing.
func joinLabels(labels map[string]string, keys ...string) string {
	var values []string
	for _, key := range keys {
		value := labels["nvidia.com/"+key]
		if value == "" {
			break
		}
		values = append(values, value)
	}
	return strings.Join(values, ".")
}

func (node kubeObject) hasNVIDIAGPU() bool {
	for _, resources := range []map[string]json.RawMessage{node.Status.Capacity, node.Status.Allocatable} {
		for resource, count := range resources {
			isGPU := strings.HasPrefix(resource, "nvidia.com/gpu") || strings.HasPrefix(resource, "nvidia.com/mig")
			if isGPU && strings.Trim(string(count), `"`) != "0" {
				return true
			}
		}
	}
	for key, value := range node.Metadata.Labels {
		isGPULabel := slices.Contains([]string{"nvidia.com/gpu.present", "nvidia.com/gpu", "nvidia.com/gpu.count"}, key)
		isDriverLabel := strings.HasPrefix(key, "nvidia.com/cuda.driver")
		// 10de is NVIDIA's PCI vendor number.
		isPCILabel := strings.HasPrefix(key, "feature.node.kubernetes.io/pci-") && strings.HasSuffix(key, "10de.present")
		namesMaker := strings.HasSuffix(key, "accelerator") || strings.HasSuffix(key, "gpu-manufacturer")
		isSet := value != "false" && value != "0"
		if isSet && (isGPULabel || isDriverLabel || isPCILabel) || namesMaker && value == "nvidia" {
			return true
		}
	}
	return false
}

package gencode

import (
	_ "embed"
	"path"
	"strings"

	"github.com/gogpu/gogpu/internal/problem"
)

//go:embed data/instances.tsv
var instanceTable string

// findInstance returns the GPU of a cloud instance type. A row has a family of types,
// with either its GPU or the reason why it has none that gogpu can build for.
func findInstance(name string) (GPU, *problem.Problem) {
	instance := strings.Join(strings.Fields(strings.ToLower(name)), "_")
	// SageMaker and Azure put these before the type.
	instance = strings.TrimPrefix(strings.TrimPrefix(instance, "ml."), "standard_")
	for row := range rows(instanceTable) {
		cloud, patterns, gpu, whyNot := row[0], row[1], row[2], row[3]
		for pattern := range strings.FieldsSeq(patterns) {
			if matches, _ := path.Match(pattern, instance); !matches {
				continue
			}
			if gpu == "" {
				return GPU{}, problem.New("the %s instance type %q %s", cloud, name, whyNot).Fix("write the NVIDIA GPU's model")
			}
			return findGPU(gpu)
		}
	}
	return GPU{}, unknownGPU(name)
}

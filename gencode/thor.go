package gencode

import "fmt"

// Thor is one chip with two numbers. CUDA 12.8 and 12.9 call it 10.1, and so do
// their drivers, which shipped on DRIVE boards. From CUDA 13 it is 11.0. The
// Jetson modules came out with CUDA 13, so they have never reported 10.1.
const (
	thorBefore13 Capability = 101
	thorFrom13   Capability = 110
)

// Under returns the target as code from the given toolkit meets it. That matters
// only for Thor, which is 10.1 up to CUDA 12.9 and 11.0 from CUDA 13. Its driver
// decides, or else the toolkit does; the Jetson T5000 and T4000 are always 11.0.
// Targets given by number, and all other GPUs, stay as they are.
func (t Target) Under(toolkit Version) Target {
	if !t.isThorByName() {
		return t
	}
	release := toolkit
	if t.hasThorDriver() {
		release = t.DriverCUDA()
	}
	if !release.IsZero() && release.Major < 13 && !isJetsonThorModule(t.Model) {
		t.Arch.Capability = thorBefore13
		return t
	}
	t.Arch.Capability = thorFrom13
	return t.RaiseDriver()
}

// Numbered returns the target with the capability that it reports under any toolkit,
// as far as its model and its driver tell. Like [Target.Under], it changes only Thor.
func (t Target) Numbered() Target {
	if !t.isThorByName() {
		return t
	}
	t.Arch.Capability = thorBefore13
	isSettled := t.hasThorDriver() || isJetsonThorModule(t.Model)
	if isSettled && t.CheckDriver() == nil {
		return t.Under(Version{})
	}
	return t
}

func isJetsonThorModule(model string) bool { return model == "Jetson T5000" || model == "Jetson T4000" }

func (t Target) isThorByName() bool {
	isThor := t.Arch.Capability == thorBefore13 || t.Arch.Capability == thorFrom13
	return isThor && t.Model != "" && !t.Local
}

// hasThorDriver is false for a floor that RaiseDriver has lifted, which says
// nothing about the board's own driver.
func (t Target) hasThorDriver() bool {
	return !t.DriverCUDA().IsZero() && t.Driver != FirstDriver(thorBefore13.Generation().FirstCUDA, t.OS)
}

// doubtAboutThor returns a warning for code that loads only if the board, whose
// driver is not declared, reports the older number.
func doubtAboutThor(images []Image, target Target) string {
	if !target.isThorByName() || target.Arch.Capability != thorBefore13 || target.hasThorDriver() {
		return ""
	}
	if selectDirect(images, target.Under(Version{Major: 13})).Fit.Loads() {
		return ""
	}
	return fmt.Sprintf("it has code for Thor only as %s, which a DRIVE board with CUDA 12 reports; a Jetson Thor reports %s and may not take it, so declare the board's driver",
		thorBefore13, thorFrom13)
}

package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"hermesd/hermesd/worker/tools/schema"
	"hermesd/privsep/proto"
	"hermesd/privsep/proto/tomcp"
	"hermesd/privsep/proto/toworker"
)

// BuiltIn owns the tools that hermesd itself provides.
const BuiltIn = "hermesd"

// maxCatalog caps what all names, descriptions and schemas take, so that they fit one message.
const maxCatalog = 512 << 10

// A Tool is something that an agent can call. What it returns is redacted and capped for it,
// and the call is recorded. An error reaches the agent as a failed call.
type Tool struct {
	Name, Toolset, Description string
	Schema                     json.RawMessage
	Call                       func(context.Context, Caller, json.RawMessage) (string, error)
	// NotForChildren keeps it off a subagent's channel: it is neither listed nor found there.
	NotForChildren bool

	arguments reflect.Type // in place of schema, which is then worked out when it is asked for
	Owner     string
}

// New makes a tool whose arguments are a struct, tagged as package schema describes.
func New[A any](name, toolset, description string, call func(context.Context, Caller, A) (string, error)) Tool {
	return Tool{
		Name: name, Toolset: toolset, Description: description, arguments: reflect.TypeFor[A](),
		Call: func(ctx context.Context, c Caller, arguments json.RawMessage) (string, error) {
			a, err := schema.Decode[A](arguments)
			if err != nil {
				return "", err
			}
			return call(ctx, c, a)
		},
	}
}

// ParentsOnly returns t, kept off a subagent's channel.
func (t Tool) ParentsOnly() Tool {
	t.NotForChildren = true
	return t
}

// Size is what describing the tool takes, in bytes.
func (t Tool) Size() int { return len(t.Name) + len(t.Toolset) + len(t.Description) + len(t.Schema) }

// A Registry holds a profile's tools. Its zero value is empty and ready.
type Registry struct {
	mu         sync.Mutex
	tools      []Tool // an override lies beside the built-in tool that it hides
	disabled   []string
	generation int
	byName     map[string]Tool // nil until this generation needs it
	changed    chan struct{}   // closed by the next change
}

// Provide adds built-in tools.
func (r *Registry) Provide(tools ...Tool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range tools {
		t.Owner = BuiltIn
		r.tools = append(r.tools, t)
	}
	r.advance()
}

// Register makes tools all that owner has, or changes nothing and says why. Only with
// mayOverride can one take the name of a built-in tool, and never that of another owner's.
func (r *Registry) Register(owner string, mayOverride bool, tools ...Tool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if owner == BuiltIn {
		return fmt.Errorf("%s is the owner of the built-in tools", BuiltIn)
	}
	next := slices.DeleteFunc(slices.Clone(r.tools), func(t Tool) bool { return t.Owner == owner })
	room := maxCatalog
	for _, t := range next {
		room -= t.Size()
	}
	for _, t := range tools {
		t.Owner = owner
		t.Toolset = cmp.Or(t.Toolset, owner)
		room -= t.Size()
		if room < 0 {
			return fmt.Errorf("the profile's tools would take more than %d KB to describe", maxCatalog>>10)
		}
		if err := t.Check(next, mayOverride); err != nil {
			return fmt.Errorf("tool %.70q: %w", t.Name, err)
		}
		next = append(next, t)
	}
	if len(tools) > 0 || len(next) != len(r.tools) {
		r.tools = next
		r.advance()
	}
	return nil
}

// Check returns why t cannot join others.
func (t Tool) Check(others []Tool, mayOverride bool) error {
	var top struct{ Type string }
	if toworker.CheckTask(t.Name) != nil {
		return errors.New("a name has 1 to 64 letters, digits, _ and -")
	}
	if t.arguments == nil && (json.Unmarshal(t.Schema, &top) != nil || top.Type != "object") {
		return errors.New("its input schema is not of type object")
	}
	for _, other := range others {
		if other.Name == t.Name && other.Owner != BuiltIn {
			return fmt.Errorf("%s has a tool of that name", other.Owner)
		}
		if other.Name == t.Name && !mayOverride {
			return errors.New("it would override a built-in tool, which takes consent to tools.override")
		}
	}
	return nil
}

// Remove takes away what owner registered, which brings back what that had overridden.
func (r *Registry) Remove(owner string) { _ = r.Register(owner, false) }

// Disable names the toolsets that are switched off.
func (r *Registry) Disable(toolsets []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.disabled, toolsets) {
		r.disabled = toolsets
		r.advance()
	}
}

// advance begins a generation. The caller holds r.mu.
func (r *Registry) advance() {
	r.byName = nil
	r.generation++
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// current returns the tool that answers to each name. The caller holds r.mu.
func (r *Registry) current() map[string]Tool {
	if r.byName != nil {
		return r.byName
	}
	byName := map[string]Tool{}
	for _, t := range r.tools {
		if t.Owner == BuiltIn {
			byName[t.Name] = t
		}
	}
	for _, t := range r.tools {
		hidden, overrides := byName[t.Name]
		// Switching off a plugin's toolset must not take a built-in tool with it, and an
		// override must not bring back one that is switched off, or kept from children.
		if t.Owner == BuiltIn || overrides && (r.off(t) || r.off(hidden)) {
			continue
		}
		t.NotForChildren = t.NotForChildren || hidden.NotForChildren
		byName[t.Name] = t
	}
	r.byName = byName
	return byName
}

// off reports whether t is disabled. The caller holds r.mu.
func (r *Registry) off(t Tool) bool { return slices.ContainsFunc(r.disabled, t.LeavesWith) }

// Find returns the tool that a caller gets by that name.
func (r *Registry) Find(name string, child bool) (Tool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, ok := r.current()[name]
	switch {
	case !ok || child && t.NotForChildren:
		return Tool{}, proto.NotFound.Hinted("hermesctl tools", "there is no tool %.70q", name)
	case r.off(t):
		const format = "%s is in the toolset %s, which agent.disabled_toolsets switches off"
		return Tool{}, proto.Denied.Errorf(format, name, t.Toolset)
	default:
		return t, nil
	}
}

// list returns the tools by name, and a channel that the next change closes.
func (r *Registry) list(child bool) (toworker.Tools, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := toworker.Tools{Generation: r.generation}
	byName := r.current()
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		t := byName[name]
		if child && t.NotForChildren {
			continue
		}
		if t.arguments != nil {
			t.Schema = schema.Of(t.arguments)
		}
		list.Tools = append(list.Tools, tomcp.ToolInfo{
			Name: name, Toolset: t.Toolset, Owner: t.Owner, Disabled: r.off(t),
			Description: t.Description, Schema: t.Schema,
		})
	}
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return list, r.changed
}

// OthersThan returns the tools that are not owner's.
func (r *Registry) OthersThan(owner string) []Tool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.tools), func(t Tool) bool { return t.Owner == owner })
}

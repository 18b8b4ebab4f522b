package tocontrol

import (
	"time"

	"hermesd/privsep/proto"
	"hermesd/privsep/proto/toboard"
)

// SetWakeup tells control when the sender's next job is due. Zero is never.
type SetWakeup struct {
	proto.Returns[proto.OK]
	At time.Time
}

// Idle tells control that a worker has had nothing to do for its idle timeout.
type Idle struct{}

// FollowMounts, from a worker, has control see to it that the mounts of a job, or with none those of the
// profile's own sandboxes, are of what is at their sources now. A new policy comes before the reply.
type FollowMounts struct {
	proto.Returns[proto.OK]
	Job string
}

// WakeAssignee asks control to start a profile. The reply is nil if it is busy for now.
type WakeAssignee struct {
	proto.Returns[*toboard.KanbanTerms]
	Profile string
}

// HaltAssignee asks control to stop a profile whose worker does not answer EndCard.
type HaltAssignee struct {
	proto.Returns[proto.OK]
	Profile string
}

// UnpackSIF, from a worker, has control give sandboxd one of the images in the BackendPolicy.
// The reply is its ID.
type UnpackSIF struct {
	proto.Returns[string]
	Image string
}

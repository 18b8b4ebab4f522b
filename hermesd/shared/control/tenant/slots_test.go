package tenant

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestRequestsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l slots
		l.init()
		var began, refused atomic.Int32
		finish := make(chan struct{})
		for range maxPending + 1 {
			go func() {
				release, err := l.take(t.Context())
				if err != nil {
					refused.Add(1)
					return
				}
				defer release()
				began.Add(1)
				<-finish
			}()
		}
		synctest.Wait()
		if began.Load() != maxRequests || refused.Load() != 1 {
			t.Errorf("%d have begun, and %d are refused", began.Load(), refused.Load())
		}
		close(finish)
		synctest.Wait()
		if began.Load() != maxPending || !l.pending.TryAcquire(maxPending) {
			t.Errorf("%d were answered, or one has kept its slot", began.Load())
		}
	})
}

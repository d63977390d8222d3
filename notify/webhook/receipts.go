package webhook

import (
	"maps"
	"slices"
	"time"
)

const (
	// receiptLife is how long a receipt is repeated, and how long one waits for an
	// event that this sentinel has yet to see.
	receiptLife = 30 * time.Second
	maxReceipts = 2048
	// Under a backlog, receipts go out in batches of so many, or so often.
	receiptBatch, receiptPeriod = 256, 250 * time.Millisecond
)

// receipts keeps the score of deliveries to one URL. A peer's receipt stands for
// one event of the same gist, so a thing that happens twice is posted twice.
type receipts struct {
	own      []receipt
	unissued int
	issued   time.Time

	heard map[string]time.Time
	// credit has, by gist, when each receipt came that has met no event yet.
	credit map[string][]time.Time
	swept  time.Time
}

type receipt struct {
	text string
	at   time.Time
}

func newReceipts() receipts {
	return receipts{heard: map[string]time.Time{}, credit: map[string][]time.Time{}}
}

func (r *receipts) delivered(j *job, now time.Time) {
	r.own = append(r.own[max(len(r.own)+1-maxReceipts, 0):], receipt{j.gist + j.ID, now})
	r.heard[j.gist+j.ID] = now
	r.unissued++
}

// due reports whether the peers should get the receipts anew.
func (r *receipts) due(now time.Time) bool {
	changed := r.unissued > 0 || len(r.own) > 0 && now.Sub(r.own[0].at) > receiptLife
	return r.unissued >= receiptBatch || changed && now.Sub(r.issued) >= receiptPeriod
}

func (r *receipts) issue(now time.Time) (texts []string) {
	r.own = slices.DeleteFunc(r.own, func(own receipt) bool { return now.Sub(own.at) > receiptLife })
	for _, own := range r.own {
		texts = append(texts, own.text)
	}
	r.unissued, r.issued = 0, now
	return texts
}

// hear takes a peer's receipts, and reports whether any is new.
func (r *receipts) hear(texts []string, now time.Time) (news bool) {
	for _, text := range texts {
		if _, known := r.heard[text]; !known && len(text) > digestLen {
			gist := text[:digestLen]
			r.credit[gist], news = append(r.credit[gist], now), true
		}
		r.heard[text] = now
	}
	return news
}

// strike returns queue without the events that peers have delivered.
func (r *receipts) strike(queue []*job, now time.Time) []*job {
	if now.Sub(r.swept) > receiptLife {
		r.swept = now
		maps.DeleteFunc(r.heard, func(_ string, at time.Time) bool { return now.Sub(at) > 2*receiptLife })
		maps.DeleteFunc(r.credit, func(_ string, at []time.Time) bool { return len(at) == 0 || now.Sub(at[len(at)-1]) > receiptLife })
	}
	if len(r.credit) == 0 {
		return queue
	}
	queue = slices.DeleteFunc(queue, func(j *job) bool {
		credit := slices.DeleteFunc(r.credit[j.gist], func(at time.Time) bool { return now.Sub(at) > receiptLife })
		if len(credit) <= 1 {
			delete(r.credit, j.gist)
		} else {
			r.credit[j.gist] = credit[1:]
		}
		return len(credit) > 0
	})
	// What is left for a gist that this sentinel has delivered itself is a peer's
	// repeat of that, and must not stand for the next time that it happens.
	for _, own := range r.own {
		delete(r.credit, own.text[:digestLen])
	}
	return queue
}

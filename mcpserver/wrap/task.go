package wrap

// A tool call may go on as a task, which the client then polls.
//
// In revision 2025-11-25 the task's state has only a status, and the client asks
// for the result with tasks/result. In 2026-07-28 the last state holds the result
// itself, or an error, and a result with isError has the status "completed".

// invalidParams is how a server answers a question about a task that it does not know.
const invalidParams = "-32602"

// taskChanged takes a task's state, from a response or a notification, and ends
// its call if the task has ended. It returns the patched state, or nil to relay it as it is.
func (r *Relay) taskChanged(state object) object {
	c, status := r.tracker.callOfTask(state.get("taskId").text()), state.get("status").text()
	if c == nil || status != "completed" && status != "failed" && status != "cancelled" {
		return nil
	}
	if status == "cancelled" || state.get("result") == nil && state.get("error") == nil {
		r.tracker.end(c, status != "completed", "")
		return nil
	}
	result := r.finishCall(c, state, true)
	if result == nil {
		return nil
	}
	if state.get("error") != nil {
		state = state.without("error").with("status", encode("completed"))
	}
	return state.with("result", result.value())
}

// taskAnswered takes the response to tasks/get or tasks/cancel, like taskChanged.
func (r *Relay) taskAnswered(q *request, m message) object {
	c, state := r.tracker.callOfTask(q.task), m.get("result").object()
	switch {
	case c == nil:
	case m.get("error").object().get("code").is(invalidParams) && q.method == "tasks/get":
		r.tracker.end(c, true, "") // the task has expired
	case q.method == "tasks/cancel" && m.get("error") == nil && state.get("status") == nil:
		// Since 2026-07-28 the answer is empty, and the client need not ask about the task again.
		r.tracker.endCancelled(c)
	}
	return r.taskChanged(state)
}

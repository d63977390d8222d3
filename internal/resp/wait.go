package resp

// Wait returns once there is input that has not been read, and consumes none.
func (r *Reader) Wait() error {
	for r.Buffered() == 0 {
		if err := r.fill(); err != nil {
			return err
		}
	}
	return nil
}

"""Choosing among schedules: one search over `ScheduleSettings`, with what differs for LLVM IR and for MIR."""

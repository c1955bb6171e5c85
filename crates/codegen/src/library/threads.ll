; The threads of parallel loops, over pthreads. It works as the pool of `tilewright_runtime` does.
;
; The `tw1_` and `tw2_` globals are weak, so all kernels in one binary share one pool. Their meaning must
; stay as long as they keep these names. Zeros are a valid mutex, condition and `pthread_once_t` on Linux.

; The root context, the loop's body, its captures, the number of iterations and of threads, and the crew.
%tw.job = type { ptr, ptr, ptr, i64, i64, ptr }

; The workers of one loop at a time:
;   0  the job's number from bit 17 on, whether it may be joined in bit 16, and how many workers are in it
;   1  the job                  2  the threads that the crew is for, or 0 before its first use
;   3  whether a loop has it    4  its workers    5  those that sleep    6  a mutex    7  a condition
;   8  the next iteration of each thread's share, each in a cache line of its own
%tw.crew = type { [16 x i64], [16 x i64], [13 x i64], i64, i64, i64, [8 x i64], [8 x i64], [256 x [16 x i64]] }

@tw2_crews = weak hidden global [32 x %tw.crew] zeroinitializer, align 128
; The calls that are under way, and the highest number that a worker has.
@tw2_callers = weak hidden global i64 0, align 128
@tw2_last_thread = weak hidden global i64 0, align 128
@tw2_once = weak hidden global i32 0
@tw1_cores = weak hidden global i32 0

declare i32 @pthread_once(ptr, ptr)
declare i32 @pthread_atfork(ptr, ptr, ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_detach(i64)
declare i32 @pthread_sigmask(i32, ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @sched_yield()
declare i32 @sigfillset(ptr)
declare ptr @memset(ptr, i32, i64)

; Runs once in a process.
define internal void @tw_prepare() nounwind {
  call i32 @tw_count_cores()
  call i32 @pthread_atfork(ptr null, ptr null, ptr @tw_forget)
  ret void
}

; The child of a fork has none of the other threads, whatever they held.
define internal void @tw_forget() nounwind {
entry:
  br label %each
each:
  %number = phi i64 [0, %entry], [%next, %each]
  %crew = getelementptr %tw.crew, ptr @tw2_crews, i64 %number
  call ptr @memset(ptr %crew, i32 0, i64 512)
  %next = add i64 %number, 1
  %goes_on = icmp ult i64 %next, 32
  br i1 %goes_on, label %each, label %done
done:
  store i64 0, ptr @tw2_callers
  store i64 0, ptr @tw2_last_thread
  call ptr @memset(ptr @tw1_lists, i32 0, i64 32768)
  ret void
}

define internal i64 @tw_share_start(ptr %job, i64 %thread) nounwind {
  %fields = load %tw.job, ptr %job
  %count = extractvalue %tw.job %fields, 3
  %threads = extractvalue %tw.job %fields, 4
  %each = udiv i64 %count, %threads
  %spare = urem i64 %count, %threads
  %even = mul i64 %each, %thread
  %extra = call i64 @llvm.umin.i64(i64 %thread, i64 %spare)
  %start = add i64 %even, %extra
  ret i64 %start
}

define internal i1 @tw_chunk(ptr %job, i64 %thread, i64 %begin, i64 %end) nounwind {
  %context = alloca %tw.context
  %fields = load %tw.job, ptr %job
  %root = extractvalue %tw.job %fields, 0
  %body = extractvalue %tw.job %fields, 1
  %captured = extractvalue %tw.job %fields, 2
  %rooted = insertvalue { ptr, i64, i1 } { ptr null, i64 0, i1 true }, ptr %root, 0
  %own = insertvalue { ptr, i64, i1 } %rooted, i64 %thread, 1
  store { ptr, i64, i1 } %own, ptr %context
  %is_ok = call zeroext i1 %body(ptr %context, ptr %captured, i64 %begin, i64 %end)
  ret i1 %is_ok
}

; A thread starts with its own share, in about 16 chunks, and then takes over the others'.
define internal void @tw_work(ptr %job, i64 %thread) nounwind {
entry:
  %fields = load %tw.job, ptr %job
  %count = extractvalue %tw.job %fields, 3
  %threads = extractvalue %tw.job %fields, 4
  %crew = extractvalue %tw.job %fields, 5
  %cursors.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 8
  %chunks = mul i64 %threads, 16
  %quotient = udiv i64 %count, %chunks
  %chunk = call i64 @llvm.umax.i64(i64 %quotient, i64 1)
  %takes_part = icmp ult i64 %thread, %threads
  br i1 %takes_part, label %share, label %done
share:
  %turn = phi i64 [0, %entry], [%next_turn, %drained]
  %unwrapped = add i64 %thread, %turn
  %whose = urem i64 %unwrapped, %threads
  %neighbour = add i64 %whose, 1
  %end = call i64 @tw_share_start(ptr %job, i64 %neighbour)
  %cursor = getelementptr [16 x i64], ptr %cursors.at, i64 %whose
  br label %claim
claim:
  %begin = atomicrmw add ptr %cursor, i64 %chunk monotonic
  %has_work = icmp ult i64 %begin, %end
  br i1 %has_work, label %run, label %drained
run:
  %reach = add i64 %begin, %chunk
  %stop = call i64 @llvm.umin.i64(i64 %reach, i64 %end)
  %is_ok = call i1 @tw_chunk(ptr %job, i64 %thread, i64 %begin, i64 %stop)
  br i1 %is_ok, label %claim, label %done
drained:
  %next_turn = add i64 %turn, 1
  %goes_on = icmp ult i64 %next_turn, %threads
  br i1 %goes_on, label %share, label %done
done:
  ret void
}

; Returns once the state is no longer `seen`, or perhaps earlier. It spins for 0.3 ms, then sleeps.
define internal void @tw_await_change(ptr %crew, i64 %seen) nounwind {
entry:
  %state.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 0
  %sleepers.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 5
  %mutex.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 6
  %wakeup.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 7
  %start = call double @tw_clock()
  %deadline = fadd double %start, 3.0e-4
  br label %spin
spin:
  %spins = phi i8 [0, %entry], [%more, %count], [0, %rest]
  %state = load atomic i64, ptr %state.at monotonic, align 8
  %is_same = icmp eq i64 %state, %seen
  br i1 %is_same, label %count, label %done
count:
  %more = add i8 %spins, 1
  %has_wrapped = icmp eq i8 %more, 0
  br i1 %has_wrapped, label %rest, label %spin
rest:
  call i32 @sched_yield()
  %now = call double @tw_clock()
  %is_early = fcmp olt double %now, %deadline
  br i1 %is_early, label %spin, label %lie_down
lie_down:
  call i32 @pthread_mutex_lock(ptr %mutex.at)
  atomicrmw add ptr %sleepers.at, i64 1 seq_cst
  %last_look = load atomic i64, ptr %state.at seq_cst, align 8
  %is_still_same = icmp eq i64 %last_look, %seen
  br i1 %is_still_same, label %sleep, label %get_up
sleep:
  call i32 @pthread_cond_wait(ptr %wakeup.at, ptr %mutex.at)
  br label %get_up
get_up:
  atomicrmw sub ptr %sleepers.at, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr %mutex.at)
  br label %done
done:
  ret void
}

; The argument is 256 times the crew's number, plus the thread's.
define internal ptr @tw_serve(ptr %argument) nounwind {
entry:
  %both = ptrtoint ptr %argument to i64
  %thread = and i64 %both, 255
  %crew.number = lshr i64 %both, 8
  %crew = getelementptr %tw.crew, ptr @tw2_crews, i64 %crew.number
  %state.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 0
  %job.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 1
  call void @tw_unpin()
  br label %look
look:
  %last_job = phi i64 [0, %entry], [%last_job, %wait], [%last_job, %join], [%number, %work]
  %state = load atomic i64, ptr %state.at monotonic, align 8
  %number = lshr i64 %state, 17
  %open_bit = and i64 %state, 65536
  %is_open = icmp ne i64 %open_bit, 0
  %is_new = icmp ne i64 %number, %last_job
  %may_join = and i1 %is_open, %is_new
  br i1 %may_join, label %join, label %wait
wait:
  call void @tw_await_change(ptr %crew, i64 %state)
  br label %look
join:
  %joined = add i64 %state, 1
  %attempt = cmpxchg ptr %state.at, i64 %state, i64 %joined acquire monotonic
  %is_in = extractvalue { i64, i1 } %attempt, 1
  br i1 %is_in, label %work, label %look
work:
  %job = load ptr, ptr %job.at
  call void @tw_work(ptr %job, i64 %thread)
  atomicrmw sub ptr %state.at, i64 1 release
  br label %look
}

; The share of a thread that cannot start is taken over by the others. Workers get no signals.
define internal void @tw_hire(i64 %crew.number, i64 %threads) nounwind {
entry:
  %crew = getelementptr %tw.crew, ptr @tw2_crews, i64 %crew.number
  %workers.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 4
  %handle.at = alloca i64
  %all_signals = alloca [16 x i64]
  %usual_signals = alloca [16 x i64]
  br label %test
test:
  %workers = load atomic i64, ptr %workers.at monotonic, align 8
  %thread = add i64 %workers, 1
  %is_needed = icmp ult i64 %thread, %threads
  br i1 %is_needed, label %start, label %done
start:
  %first = shl i64 %crew.number, 8
  %both = or i64 %first, %thread
  %argument = inttoptr i64 %both to ptr
  atomicrmw umax ptr @tw2_last_thread, i64 %thread monotonic
  call i32 @sigfillset(ptr %all_signals)
  call i32 @pthread_sigmask(i32 2, ptr %all_signals, ptr %usual_signals)
  %error = call i32 @pthread_create(ptr %handle.at, ptr null, ptr @tw_serve, ptr %argument)
  call i32 @pthread_sigmask(i32 2, ptr %usual_signals, ptr null)
  %has_started = icmp eq i32 %error, 0
  br i1 %has_started, label %count, label %done
count:
  %handle = load i64, ptr %handle.at
  call i32 @pthread_detach(i64 %handle)
  store atomic i64 %thread, ptr %workers.at monotonic, align 8
  br label %test
done:
  ret void
}

; How many threads a loop may have: its own number, or less if other calls need cores too.
define internal i64 @tw_fair_share() nounwind {
  %wanted = call i32 @tw_thread_count()
  %wide = zext i32 %wanted to i64
  %possible = call i64 @llvm.umin.i64(i64 %wide, i64 256)
  %callers = load atomic i64, ptr @tw2_callers monotonic, align 8
  %is_alone = icmp sle i64 %callers, 1
  %divisor = select i1 %is_alone, i64 1, i64 %callers
  %cores = load atomic i32, ptr @tw1_cores monotonic, align 4
  %all = zext i32 %cores to i64
  %each = udiv i64 %all, %divisor
  %shared = call i64 @llvm.umin.i64(i64 %possible, i64 %each)
  %share = select i1 %is_alone, i64 %possible, i64 %shared
  ret i64 %share
}

; Takes a free crew for `size` threads, and gives its number, or -1.
define internal i64 @tw_take_crew(i64 %size) nounwind {
entry:
  br label %each
each:
  %number = phi i64 [0, %entry], [%next, %pass]
  %crew = getelementptr %tw.crew, ptr @tw2_crews, i64 %number
  %size.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 2
  %is_busy.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 3
  %attempt = cmpxchg ptr %size.at, i64 0, i64 %size monotonic monotonic
  %found = extractvalue { i64, i1 } %attempt, 0
  %is_new = extractvalue { i64, i1 } %attempt, 1
  %is_same = icmp eq i64 %found, %size
  %fits = or i1 %is_new, %is_same
  br i1 %fits, label %claim, label %pass
claim:
  %was_busy = atomicrmw xchg ptr %is_busy.at, i64 1 acquire
  %is_ours = icmp eq i64 %was_busy, 0
  br i1 %is_ours, label %taken, label %pass
pass:
  %next = add i64 %number, 1
  %goes_on = icmp ult i64 %next, 32
  br i1 %goes_on, label %each, label %none
taken:
  ret i64 %number
none:
  ret i64 -1
}

; Runs `body` over `0..count`.
define internal zeroext i1 @tw_parallel(ptr %context, ptr %body, ptr %captured, i64 %count) nounwind {
entry:
  %job = alloca %tw.job
  %own = load { ptr, i64, i1 }, ptr %context
  %root = extractvalue { ptr, i64, i1 } %own, 0
  %own_thread = extractvalue { ptr, i64, i1 } %own, 1
  %is_nested = extractvalue { ptr, i64, i1 } %own, 2
  %size = call i64 @tw_fair_share()
  %threads = call i64 @llvm.umin.i64(i64 %size, i64 %count)
  %job.0 = insertvalue %tw.job zeroinitializer, ptr %root, 0
  %job.1 = insertvalue %tw.job %job.0, ptr %body, 1
  %job.2 = insertvalue %tw.job %job.1, ptr %captured, 2
  %job.3 = insertvalue %tw.job %job.2, i64 %count, 3
  %job.4 = insertvalue %tw.job %job.3, i64 %threads, 4
  store %tw.job %job.4, ptr %job
  %is_single = icmp ule i64 %threads, 1
  %stays_alone = or i1 %is_nested, %is_single
  br i1 %stays_alone, label %alone, label %claim
claim:
  %crew.number = call i64 @tw_take_crew(i64 %size)
  %is_ours = icmp sge i64 %crew.number, 0
  br i1 %is_ours, label %hire, label %alone
alone:
  %went_well = call i1 @tw_chunk(ptr %job, i64 %own_thread, i64 0, i64 %count)
  ret i1 %went_well
hire:
  %crew = getelementptr %tw.crew, ptr @tw2_crews, i64 %crew.number
  %state.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 0
  %job.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 1
  %is_busy.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 3
  %sleepers.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 5
  %mutex.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 6
  %wakeup.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 7
  %cursors.at = getelementptr %tw.crew, ptr %crew, i32 0, i32 8
  %job.5 = insertvalue %tw.job %job.4, ptr %crew, 5
  store %tw.job %job.5, ptr %job
  call void @tw_hire(i64 %crew.number, i64 %threads)
  br label %share
share:
  %thread = phi i64 [0, %hire], [%next, %share]
  %start = call i64 @tw_share_start(ptr %job, i64 %thread)
  %cursor = getelementptr [16 x i64], ptr %cursors.at, i64 %thread
  store atomic i64 %start, ptr %cursor monotonic, align 8
  %next = add i64 %thread, 1
  %goes_on = icmp ult i64 %next, %threads
  br i1 %goes_on, label %share, label %open
open:
  store ptr %job, ptr %job.at
  atomicrmw add ptr %state.at, i64 196608 seq_cst
  %sleepers = load atomic i64, ptr %sleepers.at seq_cst, align 8
  %all_awake = icmp eq i64 %sleepers, 0
  br i1 %all_awake, label %work, label %wake
wake:
  call i32 @pthread_mutex_lock(ptr %mutex.at)
  call i32 @pthread_mutex_unlock(ptr %mutex.at)
  call i32 @pthread_cond_broadcast(ptr %wakeup.at)
  br label %work
work:
  call void @tw_work(ptr %job, i64 0)
  atomicrmw and ptr %state.at, i64 -65537 acq_rel
  br label %drain
drain:
  %state = load atomic i64, ptr %state.at acquire, align 8
  %inside = and i64 %state, 65535
  %is_empty = icmp eq i64 %inside, 0
  br i1 %is_empty, label %done, label %yield
yield:
  call i32 @sched_yield()
  br label %drain
done:
  store atomic i64 0, ptr %is_busy.at release, align 8
  %status = call i32 @tw_status(ptr %root)
  %is_ok = icmp eq i32 %status, 0
  ret i1 %is_ok
}

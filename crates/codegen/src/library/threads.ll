; The threads of parallel loops, over pthreads. It works as the pool of `tilewright_runtime` does.
;
; The `tw1_` globals are weak, so all kernels in one binary share one pool. Their meaning must stay as
; long as they keep these names. Zeros are a valid mutex, condition and `pthread_once_t` on Linux.

; The root context, the loop's body, its captures, the number of iterations, and of threads.
%tw.job = type { ptr, ptr, ptr, i64, i64 }

; The job's number from bit 17 on, whether it may be joined in bit 16, and how many workers are in it.
@tw1_state = weak hidden global i64 0, align 128
@tw1_job = weak hidden global ptr null, align 128
; The next iteration of each thread's share, each in a cache line of its own.
@tw1_cursors = weak hidden global [256 x [16 x i64]] zeroinitializer, align 128
@tw1_is_busy = weak hidden global i32 0
@tw1_workers = weak hidden global i64 0
@tw1_sleepers = weak hidden global i64 0
@tw1_mutex = weak hidden global [8 x i64] zeroinitializer
@tw1_wakeup = weak hidden global [8 x i64] zeroinitializer
@tw1_once = weak hidden global i32 0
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
  store i64 0, ptr @tw1_state
  store i32 0, ptr @tw1_is_busy
  store i64 0, ptr @tw1_workers
  store i64 0, ptr @tw1_sleepers
  call ptr @memset(ptr @tw1_mutex, i32 0, i64 64)
  call ptr @memset(ptr @tw1_wakeup, i32 0, i64 64)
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
  %cursor = getelementptr [16 x i64], ptr @tw1_cursors, i64 %whose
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
define internal void @tw_await_change(i64 %seen) nounwind {
entry:
  %start = call double @tw_clock()
  %deadline = fadd double %start, 3.0e-4
  br label %spin
spin:
  %spins = phi i8 [0, %entry], [%more, %count], [0, %rest]
  %state = load atomic i64, ptr @tw1_state monotonic, align 8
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
  call i32 @pthread_mutex_lock(ptr @tw1_mutex)
  atomicrmw add ptr @tw1_sleepers, i64 1 seq_cst
  %last_look = load atomic i64, ptr @tw1_state seq_cst, align 8
  %is_still_same = icmp eq i64 %last_look, %seen
  br i1 %is_still_same, label %sleep, label %get_up
sleep:
  call i32 @pthread_cond_wait(ptr @tw1_wakeup, ptr @tw1_mutex)
  br label %get_up
get_up:
  atomicrmw sub ptr @tw1_sleepers, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr @tw1_mutex)
  br label %done
done:
  ret void
}

define internal ptr @tw_serve(ptr %argument) nounwind {
entry:
  %thread = ptrtoint ptr %argument to i64
  call void @tw_unpin()
  br label %look
look:
  %last_job = phi i64 [0, %entry], [%last_job, %wait], [%last_job, %join], [%number, %work]
  %state = load atomic i64, ptr @tw1_state monotonic, align 8
  %number = lshr i64 %state, 17
  %open_bit = and i64 %state, 65536
  %is_open = icmp ne i64 %open_bit, 0
  %is_new = icmp ne i64 %number, %last_job
  %may_join = and i1 %is_open, %is_new
  br i1 %may_join, label %join, label %wait
wait:
  call void @tw_await_change(i64 %state)
  br label %look
join:
  %joined = add i64 %state, 1
  %attempt = cmpxchg ptr @tw1_state, i64 %state, i64 %joined acquire monotonic
  %is_in = extractvalue { i64, i1 } %attempt, 1
  br i1 %is_in, label %work, label %look
work:
  %job = load ptr, ptr @tw1_job
  call void @tw_work(ptr %job, i64 %thread)
  atomicrmw sub ptr @tw1_state, i64 1 release
  br label %look
}

; The share of a thread that cannot start is taken over by the others. Workers get no signals.
define internal void @tw_hire(i64 %threads) nounwind {
entry:
  %handle.at = alloca i64
  %all_signals = alloca [16 x i64]
  %usual_signals = alloca [16 x i64]
  br label %test
test:
  %workers = load atomic i64, ptr @tw1_workers monotonic, align 8
  %thread = add i64 %workers, 1
  %is_needed = icmp ult i64 %thread, %threads
  br i1 %is_needed, label %start, label %done
start:
  %argument = inttoptr i64 %thread to ptr
  call i32 @sigfillset(ptr %all_signals)
  call i32 @pthread_sigmask(i32 2, ptr %all_signals, ptr %usual_signals)
  %error = call i32 @pthread_create(ptr %handle.at, ptr null, ptr @tw_serve, ptr %argument)
  call i32 @pthread_sigmask(i32 2, ptr %usual_signals, ptr null)
  %has_started = icmp eq i32 %error, 0
  br i1 %has_started, label %count, label %done
count:
  %handle = load i64, ptr %handle.at
  call i32 @pthread_detach(i64 %handle)
  store atomic i64 %thread, ptr @tw1_workers monotonic, align 8
  br label %test
done:
  ret void
}

; Runs `body` over `0..count`. While another loop has the pool, this one runs alone.
define internal zeroext i1 @tw_parallel(ptr %context, ptr %body, ptr %captured, i64 %count) nounwind {
entry:
  %job = alloca %tw.job
  %own = load { ptr, i64, i1 }, ptr %context
  %root = extractvalue { ptr, i64, i1 } %own, 0
  %own_thread = extractvalue { ptr, i64, i1 } %own, 1
  %is_nested = extractvalue { ptr, i64, i1 } %own, 2
  %wanted = call i32 @tw_thread_count()
  %wide = zext i32 %wanted to i64
  %possible = call i64 @llvm.umin.i64(i64 %wide, i64 256)
  %threads = call i64 @llvm.umin.i64(i64 %possible, i64 %count)
  %job.0 = insertvalue %tw.job poison, ptr %root, 0
  %job.1 = insertvalue %tw.job %job.0, ptr %body, 1
  %job.2 = insertvalue %tw.job %job.1, ptr %captured, 2
  %job.3 = insertvalue %tw.job %job.2, i64 %count, 3
  %job.4 = insertvalue %tw.job %job.3, i64 %threads, 4
  store %tw.job %job.4, ptr %job
  %is_single = icmp ule i64 %threads, 1
  %stays_alone = or i1 %is_nested, %is_single
  br i1 %stays_alone, label %alone, label %claim
claim:
  %was_busy = atomicrmw xchg ptr @tw1_is_busy, i32 1 acquire
  %is_ours = icmp eq i32 %was_busy, 0
  br i1 %is_ours, label %hire, label %alone
alone:
  %went_well = call i1 @tw_chunk(ptr %job, i64 %own_thread, i64 0, i64 %count)
  ret i1 %went_well
hire:
  call void @tw_hire(i64 %threads)
  br label %share
share:
  %thread = phi i64 [0, %hire], [%next, %share]
  %start = call i64 @tw_share_start(ptr %job, i64 %thread)
  %cursor = getelementptr [16 x i64], ptr @tw1_cursors, i64 %thread
  store atomic i64 %start, ptr %cursor monotonic, align 8
  %next = add i64 %thread, 1
  %goes_on = icmp ult i64 %next, %threads
  br i1 %goes_on, label %share, label %open
open:
  store ptr %job, ptr @tw1_job
  atomicrmw add ptr @tw1_state, i64 196608 seq_cst
  %sleepers = load atomic i64, ptr @tw1_sleepers seq_cst, align 8
  %all_awake = icmp eq i64 %sleepers, 0
  br i1 %all_awake, label %work, label %wake
wake:
  call i32 @pthread_mutex_lock(ptr @tw1_mutex)
  call i32 @pthread_mutex_unlock(ptr @tw1_mutex)
  call i32 @pthread_cond_broadcast(ptr @tw1_wakeup)
  br label %work
work:
  call void @tw_work(ptr %job, i64 0)
  atomicrmw and ptr @tw1_state, i64 -65537 acq_rel
  br label %drain
drain:
  %state = load atomic i64, ptr @tw1_state acquire, align 8
  %inside = and i64 %state, 65535
  %is_empty = icmp eq i64 %inside, 0
  br i1 %is_empty, label %done, label %yield
yield:
  call i32 @sched_yield()
  br label %drain
done:
  store atomic i32 0, ptr @tw1_is_busy release, align 4
  %status = call i32 @tw_status(ptr %root)
  %is_ok = icmp eq i32 %status, 0
  ret i1 %is_ok
}

; How many cores the process may use: those of its main thread, within its cgroup's quota.
; Whichever thread calls a kernel may be pinned, so its own cores say nothing.

; In whole cores. Zero until it has been read.
@tw_quota = internal global i64 0

@tw_reading = private constant [3 x i8] c"re\00"
@tw_memberships = private constant [18 x i8] c"/proc/self/cgroup\00"
@tw_membership = private constant [23 x i8] c" %*d:%255[^/]%2047[^\0A]\00"
@tw_no_controller = private constant [2 x i8] c":\00"
@tw_cpu_controller = private constant [4 x i8] c"cpu\00"
@tw_separators = private constant [3 x i8] c",:\00"
@tw_numbers = private constant [10 x i8] c"%lld %lld\00"
@tw_v2_limit = private constant [25 x i8] c"/sys/fs/cgroup%s/cpu.max\00"
@tw_v1_quota = private constant [38 x i8] c"/sys/fs/cgroup/cpu%s/cpu.cfs_quota_us\00"
@tw_v1_period = private constant [39 x i8] c"/sys/fs/cgroup/cpu%s/cpu.cfs_period_us\00"

declare ptr @fopen(ptr, ptr)
declare i32 @fscanf(ptr, ptr, ...)
declare i32 @fclose(ptr)
declare i32 @strcmp(ptr, ptr)
declare ptr @strrchr(ptr, i32)
declare ptr @strtok_r(ptr, ptr, ptr)
declare i32 @getpid()
declare i32 @sched_getaffinity(i32, i64, ptr)
declare i32 @sched_setaffinity(i32, i64, ptr)

; Reads up to two numbers from a file of `group`. Those that are missing stay as they were.
define internal void @tw_read_numbers(ptr %format, ptr %group, ptr %first.at, ptr %second.at) nounwind {
  %path = alloca [2112 x i8]
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %path, i64 2112, ptr %format, ptr %group)
  %file = call ptr @fopen(ptr %path, ptr @tw_reading)
  %is_missing = icmp eq ptr %file, null
  br i1 %is_missing, label %done, label %read
read:
  call i32 (ptr, ptr, ...) @fscanf(ptr %file, ptr @tw_numbers, ptr %first.at, ptr %second.at)
  call i32 @fclose(ptr %file)
  br label %done
done:
  ret void
}

; The least quota of `group` and its ancestors, in either version of cgroups. It shortens `group`.
; No quota is written as "max" or as -1, and comes out as a huge number.
define internal i64 @tw_group_quota(ptr %group) nounwind {
entry:
  %quota.at = alloca i64
  %period.at = alloca i64
  %unused.at = alloca i64
  br label %level
level:
  %least = phi i64 [-1, %entry], [%lower, %ascend]
  store i64 -1, ptr %quota.at
  store i64 1, ptr %period.at
  call void @tw_read_numbers(ptr @tw_v2_limit, ptr %group, ptr %quota.at, ptr %period.at)
  call void @tw_read_numbers(ptr @tw_v1_quota, ptr %group, ptr %quota.at, ptr %unused.at)
  call void @tw_read_numbers(ptr @tw_v1_period, ptr %group, ptr %period.at, ptr %unused.at)
  %quota = load i64, ptr %quota.at
  %written_period = load i64, ptr %period.at
  %period = call i64 @llvm.umax.i64(i64 %written_period, i64 1)
  %cores = udiv i64 %quota, %period
  %lower = call i64 @llvm.umin.i64(i64 %least, i64 %cores)
  %slash = call ptr @strrchr(ptr %group, i32 47)
  %is_root = icmp eq ptr %slash, null
  br i1 %is_root, label %done, label %ascend
ascend:
  store i8 0, ptr %slash
  br label %level
done:
  %some = call i64 @llvm.umax.i64(i64 %lower, i64 1)
  ret i64 %some
}

; Whether a list such as "cpu,cpuacct:" has the CPU's controller. That of version 2 is empty.
define internal i1 @tw_controls_cpu(ptr %controllers) nounwind {
entry:
  %rest.at = alloca ptr
  %emptiness = call i32 @strcmp(ptr %controllers, ptr @tw_no_controller)
  %is_unified = icmp eq i32 %emptiness, 0
  br i1 %is_unified, label %yes, label %next
next:
  %list = phi ptr [%controllers, %entry], [null, %compare]
  %name = call ptr @strtok_r(ptr %list, ptr @tw_separators, ptr %rest.at)
  %is_end = icmp eq ptr %name, null
  br i1 %is_end, label %no, label %compare
compare:
  %order = call i32 @strcmp(ptr %name, ptr @tw_cpu_controller)
  %is_cpu = icmp eq i32 %order, 0
  br i1 %is_cpu, label %yes, label %next
yes:
  ret i1 true
no:
  ret i1 false
}

; Each line of the list of memberships is a number, the controllers and a group.
define internal i64 @tw_process_quota() nounwind {
entry:
  %controllers = alloca [256 x i8]
  %group = alloca [2048 x i8]
  %file = call ptr @fopen(ptr @tw_memberships, ptr @tw_reading)
  %is_missing = icmp eq ptr %file, null
  br i1 %is_missing, label %unlimited, label %line
line:
  %least = phi i64 [-1, %entry], [%least, %consider], [%lower, %limit]
  %fields = call i32 (ptr, ptr, ...) @fscanf(ptr %file, ptr @tw_membership, ptr %controllers, ptr %group)
  %is_whole = icmp eq i32 %fields, 2
  br i1 %is_whole, label %consider, label %done
consider:
  %matters = call i1 @tw_controls_cpu(ptr %controllers)
  br i1 %matters, label %limit, label %line
limit:
  %quota = call i64 @tw_group_quota(ptr %group)
  %lower = call i64 @llvm.umin.i64(i64 %least, i64 %quota)
  br label %line
done:
  call i32 @fclose(ptr %file)
  ret i64 %least
unlimited:
  ret i64 -1
}

; Fills a set of 1024 bits. The process's number is that of its main thread.
define internal i1 @tw_process_cores(ptr %allowed.at) nounwind {
  store i1024 1, ptr %allowed.at, align 8
  %process = call i32 @getpid()
  %error = call i32 @sched_getaffinity(i32 %process, i64 128, ptr %allowed.at)
  %is_known = icmp eq i32 %error, 0
  ret i1 %is_known
}

; A new thread has the cores of the one that started it.
define internal void @tw_unpin() nounwind {
  %allowed.at = alloca i1024, align 8
  %is_known = call i1 @tw_process_cores(ptr %allowed.at)
  br i1 %is_known, label %adopt, label %done
adopt:
  call i32 @sched_setaffinity(i32 0, i64 128, ptr %allowed.at)
  br label %done
done:
  ret void
}

; Sets `@tw1_cores`, and returns it.
define internal i32 @tw_count_cores() nounwind {
entry:
  %allowed.at = alloca i1024, align 8
  %known = load atomic i64, ptr @tw_quota monotonic, align 8
  %is_unread = icmp eq i64 %known, 0
  br i1 %is_unread, label %read, label %count
read:
  %found = call i64 @tw_process_quota()
  store atomic i64 %found, ptr @tw_quota monotonic, align 8
  br label %count
count:
  %quota = phi i64 [%known, %entry], [%found, %read]
  call i1 @tw_process_cores(ptr %allowed.at)
  %allowed = load i1024, ptr %allowed.at, align 8
  %wide = call i1024 @llvm.ctpop.i1024(i1024 %allowed)
  %unlimited = trunc i1024 %wide to i64
  %limited = call i64 @llvm.umin.i64(i64 %unlimited, i64 %quota)
  %cores = trunc i64 %limited to i32
  store atomic i32 %cores, ptr @tw1_cores monotonic, align 4
  ret i32 %cores
}

; How many threads a loop may have. A single core is counted anew each time, since the main thread
; may have been pinned only for a while.
define internal i32 @tw_thread_count() nounwind {
  %chosen = load atomic i32, ptr @tw_threads monotonic, align 4
  %has_chosen = icmp sgt i32 %chosen, 0
  %cores = load atomic i32, ptr @tw1_cores monotonic, align 4
  %has_several = icmp sgt i32 %cores, 1
  %is_settled = or i1 %has_chosen, %has_several
  br i1 %is_settled, label %settled, label %recount
settled:
  %wanted = select i1 %has_chosen, i32 %chosen, i32 %cores
  ret i32 %wanted
recount:
  %now = call i32 @tw_count_cores()
  ret i32 %now
}

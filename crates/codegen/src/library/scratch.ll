; Scratch memory. Blocks are kept between calls, in one list for each thread of the pool.

; A mutex, and the first block.
%tw.list = type { [15 x i64], ptr }
; The next block, the size, and the root context of the call that uses it. The data follows.
%tw.block = type { ptr, i64, ptr, [40 x i8] }

@tw1_lists = weak hidden global [256 x %tw.list] zeroinitializer, align 128

declare i32 @posix_memalign(ptr, i64, i64)
declare void @free(ptr)

; Memory on a cache line that `free` takes back, or null after recording a failure at `site`.
define internal ptr @tw_allocate_result(ptr %context, i64 %bytes, i64 %site) nounwind {
  %memory.at = alloca ptr
  %some = or i64 %bytes, 1
  %error = call i32 @posix_memalign(ptr %memory.at, i64 64, i64 %some)
  %is_ok = icmp eq i32 %error, 0
  br i1 %is_ok, label %done, label %fail
fail:
  call void @tw_report(ptr %context, i32 2, i64 %site, i64 %bytes, i64 0)
  ret ptr null
done:
  %memory = load ptr, ptr %memory.at
  ret ptr %memory
}

define internal ptr @tw_list_of(ptr %context) nounwind {
  %thread.at = getelementptr %tw.context, ptr %context, i32 0, i32 1
  %thread = load i64, ptr %thread.at
  %list = getelementptr %tw.list, ptr @tw1_lists, i64 %thread
  ret ptr %list
}

; Takes an idle block that is large enough, and at most four times too large. If there is none, the
; idle ones that are too small go back to the system, so that growing sizes do not pile them up.
define internal noalias align 64 ptr @tw_allocate(ptr %context, i64 %bytes, i64 %site) nounwind {
entry:
  %root = load ptr, ptr %context
  %list = call ptr @tw_list_of(ptr %context)
  %head = getelementptr %tw.list, ptr %list, i32 0, i32 1
  call i32 @pthread_mutex_lock(ptr %list)
  br label %search
search:
  %link = phi ptr [%head, %entry], [%block, %consider]
  %block = load ptr, ptr %link
  %is_end = icmp eq ptr %block, null
  br i1 %is_end, label %sweep, label %consider
consider:
  %header = load { ptr, i64, ptr }, ptr %block
  %size = extractvalue { ptr, i64, ptr } %header, 1
  %owner = extractvalue { ptr, i64, ptr } %header, 2
  %quarter = lshr i64 %size, 2
  %is_idle = icmp eq ptr %owner, null
  %is_large = icmp uge i64 %size, %bytes
  %is_modest = icmp ule i64 %quarter, %bytes
  %fits = and i1 %is_large, %is_modest
  %serves = and i1 %is_idle, %fits
  br i1 %serves, label %take, label %search
sweep:
  %old.link = phi ptr [%head, %search], [%old, %weigh], [%old.link, %drop]
  %old = load ptr, ptr %old.link
  %is_swept = icmp eq ptr %old, null
  br i1 %is_swept, label %make, label %weigh
weigh:
  %old.header = load { ptr, i64, ptr }, ptr %old
  %old.next = extractvalue { ptr, i64, ptr } %old.header, 0
  %old.size = extractvalue { ptr, i64, ptr } %old.header, 1
  %old.owner = extractvalue { ptr, i64, ptr } %old.header, 2
  %old.is_idle = icmp eq ptr %old.owner, null
  %old.is_small = icmp ult i64 %old.size, %bytes
  %is_useless = and i1 %old.is_idle, %old.is_small
  br i1 %is_useless, label %drop, label %sweep
drop:
  store ptr %old.next, ptr %old.link
  call void @free(ptr %old)
  br label %sweep
make:
  %with_header = add i64 %bytes, 64
  %new = call ptr @tw_allocate_result(ptr %context, i64 %with_header, i64 %site)
  %has_failed = icmp eq ptr %new, null
  br i1 %has_failed, label %done, label %append
append:
  %new.size.at = getelementptr %tw.block, ptr %new, i32 0, i32 1
  store ptr null, ptr %new
  store i64 %bytes, ptr %new.size.at
  store ptr %new, ptr %old.link
  br label %take
take:
  %taken = phi ptr [%block, %consider], [%new, %append]
  %owner.at = getelementptr %tw.block, ptr %taken, i32 0, i32 2
  store ptr %root, ptr %owner.at
  %data = getelementptr %tw.block, ptr %taken, i64 1
  br label %done
done:
  %result = phi ptr [null, %make], [%data, %take]
  call i32 @pthread_mutex_unlock(ptr %list)
  ret ptr %result
}

; Makes the blocks of `list` that `root` uses idle: the one that holds `data`, or all if that is null.
define internal void @tw_give_back(ptr %list, ptr %root, ptr %data) nounwind {
entry:
  %head = getelementptr %tw.list, ptr %list, i32 0, i32 1
  %takes_all = icmp eq ptr %data, null
  call i32 @pthread_mutex_lock(ptr %list)
  br label %search
search:
  %link = phi ptr [%head, %entry], [%block, %consider]
  %block = load ptr, ptr %link
  %is_end = icmp eq ptr %block, null
  br i1 %is_end, label %done, label %consider
consider:
  %owner.at = getelementptr %tw.block, ptr %block, i32 0, i32 2
  %owner = load ptr, ptr %owner.at
  %own_data = getelementptr %tw.block, ptr %block, i64 1
  %is_ours = icmp eq ptr %owner, %root
  %holds_it = icmp eq ptr %own_data, %data
  %is_meant = or i1 %takes_all, %holds_it
  %goes_back = and i1 %is_ours, %is_meant
  %new_owner = select i1 %goes_back, ptr null, ptr %owner
  store ptr %new_owner, ptr %owner.at
  br label %search
done:
  call i32 @pthread_mutex_unlock(ptr %list)
  ret void
}

; Any address that is no block of this call is ignored.
define internal void @tw_free(ptr %context, ptr %data) nounwind {
  %root = load ptr, ptr %context
  %list = call ptr @tw_list_of(ptr %context)
  %is_null = icmp eq ptr %data, null
  %sought = select i1 %is_null, ptr %list, ptr %data
  call void @tw_give_back(ptr %list, ptr %root, ptr %sought)
  ret void
}

; Takes back all that a call still holds.
define internal void @tw_release(ptr %root) nounwind {
entry:
  %workers = load atomic i64, ptr @tw2_last_thread monotonic, align 8
  br label %each
each:
  %thread = phi i64 [0, %entry], [%next, %each]
  %list = getelementptr %tw.list, ptr @tw1_lists, i64 %thread
  call void @tw_give_back(ptr %list, ptr %root, ptr null)
  %next = add i64 %thread, 1
  %goes_on = icmp ult i64 %thread, %workers
  br i1 %goes_on, label %each, label %done
done:
  ret void
}

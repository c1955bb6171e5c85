; Recursion, which fails where the thread's stack would overflow.

; The lowest address of this thread's stack. It is 0 until it is asked for, and 1 if it is unknown.
@tw_stack_end = internal thread_local global i64 0

declare i64 @pthread_self()
declare i32 @pthread_getattr_np(i64, ptr)
declare i32 @pthread_attr_getstack(ptr, ptr, ptr)
declare i32 @pthread_attr_destroy(ptr)

define internal i64 @tw_find_stack_end() cold noinline nounwind {
entry:
  %attributes = alloca [16 x i64]
  %end.at = alloca i64
  %size.at = alloca i64
  store i64 1, ptr %end.at
  %thread = call i64 @pthread_self()
  %status = call i32 @pthread_getattr_np(i64 %thread, ptr %attributes)
  %is_known = icmp eq i32 %status, 0
  br i1 %is_known, label %read, label %done
read:
  call i32 @pthread_attr_getstack(ptr %attributes, ptr %end.at, ptr %size.at)
  call i32 @pthread_attr_destroy(ptr %attributes)
  br label %done
done:
  %end = load i64, ptr %end.at
  store i64 %end, ptr @tw_stack_end
  ret i64 %end
}

; On a stack that is not the thread's own, such as a coroutine's, the room seems vast.
define internal zeroext i1 @tw_recurse(ptr %context, ptr %callee, ptr %slots, i64 %depth, i64 %site) nounwind {
entry:
  %mark = alloca i8
  %known = load i64, ptr @tw_stack_end
  %is_new = icmp eq i64 %known, 0
  br i1 %is_new, label %find, label %measure
find:
  %found = call i64 @tw_find_stack_end()
  br label %measure
measure:
  %end = phi i64 [%known, %entry], [%found, %find]
  %here = ptrtoint ptr %mark to i64
  %room = sub i64 %here, %end
  %needed = load i64, ptr @tw_stack_bytes
  %fits = icmp uge i64 %room, %needed
  br i1 %fits, label %call, label %fail
call:
  %succeeded = call i1 %callee(ptr %context, ptr %slots, i64 %depth)
  ret i1 %succeeded
fail:
  call void @tw_fail(ptr %context, i64 %site, i64 %depth, i64 0)
  ret i1 false
}

; The start and the end of a call, its failure, and copies between layouts.

; The root context, this thread's number, and whether it is in a parallel loop. The root goes on
; with the status of the first failure, its site, and its two numbers.
%tw.context = type { ptr, i64, i1, i32, i64, i64, i64 }

@tw_message = internal thread_local global [1024 x i8] zeroinitializer
@tw_line = private constant [4 x i8] c"%s\0A\00"

declare i32 @snprintf(ptr, i64, ptr, ...)
declare i32 @dprintf(i32, ptr, ...)
declare void @abort()
declare i32 @clock_gettime(i32, ptr)
declare ptr @memcpy(ptr, ptr, i64)

define internal void @tw_begin(ptr %root) nounwind {
  store %tw.context zeroinitializer, ptr %root
  store ptr %root, ptr %root
  call i32 @pthread_once(ptr @tw2_once, ptr @tw_prepare)
  atomicrmw add ptr @tw2_callers, i64 1 monotonic
  ret void
}

define internal i32 @tw_status(ptr %context) nounwind {
  %root = load ptr, ptr %context
  %status.at = getelementptr %tw.context, ptr %root, i32 0, i32 3
  %status = load atomic i32, ptr %status.at monotonic, align 4
  ret i32 %status
}

define internal void @tw_report(ptr %context, i32 %status, i64 %site, i64 %first, i64 %second) cold nounwind {
  %root = load ptr, ptr %context
  %status.at = getelementptr %tw.context, ptr %root, i32 0, i32 3
  %claim = cmpxchg ptr %status.at, i32 0, i32 %status monotonic monotonic
  %is_first = extractvalue { i32, i1 } %claim, 1
  br i1 %is_first, label %record, label %done
record:
  %site.at = getelementptr %tw.context, ptr %root, i32 0, i32 4
  %first.at = getelementptr %tw.context, ptr %root, i32 0, i32 5
  %second.at = getelementptr %tw.context, ptr %root, i32 0, i32 6
  store i64 %site, ptr %site.at
  store i64 %first, ptr %first.at
  store i64 %second, ptr %second.at
  br label %done
done:
  ret void
}

define internal void @tw_fail(ptr %context, i64 %site, i64 %first, i64 %second) cold nounwind {
  call void @tw_report(ptr %context, i32 1, i64 %site, i64 %first, i64 %second)
  ret void
}

; A site's message is one byte, which says whether the two numbers swap, and then a format.
define internal i32 @tw_end(ptr %root) nounwind {
  atomicrmw sub ptr @tw2_callers, i64 1 monotonic
  call void @tw_release(ptr %root)
  %status = call i32 @tw_status(ptr %root)
  %is_ok = icmp eq i32 %status, 0
  br i1 %is_ok, label %done, label %describe
describe:
  %whole = load %tw.context, ptr %root
  %site = extractvalue %tw.context %whole, 4
  %first = extractvalue %tw.context %whole, 5
  %second = extractvalue %tw.context %whole, 6
  %start.at = getelementptr i32, ptr @tw_sites, i64 %site
  %start = load i32, ptr %start.at
  %swap.at = getelementptr i8, ptr @tw_messages, i32 %start
  %swap.byte = load i8, ptr %swap.at
  %swap = trunc i8 %swap.byte to i1
  %format = getelementptr i8, ptr %swap.at, i64 1
  %a = select i1 %swap, i64 %second, i64 %first
  %b = select i1 %swap, i64 %first, i64 %second
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @tw_message, i64 1024, ptr %format, i64 %a, i64 %b)
  br label %done
done:
  ret i32 %status
}

; MLIR's interface has no status, and ends the process when a check fails.
define internal void @tw_end_or_abort(ptr %root) nounwind {
  %status = call i32 @tw_end(ptr %root)
  %is_ok = icmp eq i32 %status, 0
  br i1 %is_ok, label %done, label %fail
fail:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @tw_line, ptr @tw_message)
  call void @abort()
  unreachable
done:
  ret void
}

; Seconds on CLOCK_MONOTONIC.
define internal double @tw_clock() nounwind {
  %time = alloca { i64, i64 }
  call i32 @clock_gettime(i32 1, ptr %time)
  %both = load { i64, i64 }, ptr %time
  %seconds = extractvalue { i64, i64 } %both, 0
  %nanoseconds = extractvalue { i64, i64 } %both, 1
  %whole = sitofp i64 %seconds to double
  %billionths = sitofp i64 %nanoseconds to double
  %part = fmul double %billionths, 1.0e-9
  %now = fadd double %whole, %part
  ret double %now
}

; Copies elements of `bytes` each. `dims` holds, for each of `rank` dimensions, its size and its
; two strides in bytes.
define internal void @tw_copy(ptr %to, ptr %from, i64 %bytes, i64 %rank, ptr %dims) nounwind {
entry:
  %is_element = icmp eq i64 %rank, 0
  br i1 %is_element, label %run, label %dimension
dimension:
  %dim = load [3 x i64], ptr %dims
  %size = extractvalue [3 x i64] %dim, 0
  %to.stride = extractvalue [3 x i64] %dim, 1
  %from.stride = extractvalue [3 x i64] %dim, 2
  %inner.dims = getelementptr [3 x i64], ptr %dims, i64 1
  %inner.rank = sub i64 %rank, 1
  %is_last = icmp eq i64 %inner.rank, 0
  %to.is_dense = icmp eq i64 %to.stride, %bytes
  %from.is_dense = icmp eq i64 %from.stride, %bytes
  %are_dense = and i1 %to.is_dense, %from.is_dense
  %is_row = and i1 %is_last, %are_dense
  %row.bytes = mul i64 %size, %bytes
  br i1 %is_row, label %run, label %test
run:
  %length = phi i64 [%bytes, %entry], [%row.bytes, %dimension]
  call ptr @memcpy(ptr %to, ptr %from, i64 %length)
  br label %done
test:
  %at = phi i64 [0, %dimension], [%next, %slice]
  %goes_on = icmp slt i64 %at, %size
  br i1 %goes_on, label %slice, label %done
slice:
  %to.offset = mul i64 %at, %to.stride
  %from.offset = mul i64 %at, %from.stride
  %to.slice = getelementptr i8, ptr %to, i64 %to.offset
  %from.slice = getelementptr i8, ptr %from, i64 %from.offset
  call void @tw_copy(ptr %to.slice, ptr %from.slice, i64 %bytes, i64 %inner.rank, ptr %inner.dims)
  %next = add i64 %at, 1
  br label %test
done:
  ret void
}

; Maps the file of weights. It starts with `@tw_weights_header`, and has `@tw_weights_bytes` in all.

@tw_cannot_read = private constant [33 x i8] c"cannot read the weights `%s`: %m\00"
@tw_other_length = private constant [58 x i8] c"`%s` has %lld bytes, but this library's weights have %lld\00"
@tw_other_weights = private constant [57 x i8] c"`%s` does not hold the weights of this build of the code\00"

declare i32 @open(ptr, i32, ...)
declare i32 @close(i32)
declare i64 @lseek(i32, i64, i32)
declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
declare i32 @munmap(ptr, i64)
declare i32 @memcmp(ptr, ptr, i64)

; Earlier weights stay mapped, since a call may be using them.
define internal i1 @tw_load_weights(ptr %path) nounwind {
entry:
  %wanted = load i64, ptr @tw_weights_bytes
  ; O_RDONLY | O_CLOEXEC
  %file = call i32 (ptr, i32, ...) @open(ptr %path, i32 524288)
  %is_open = icmp sge i32 %file, 0
  br i1 %is_open, label %measure, label %unreadable
measure:
  %length = call i64 @lseek(i32 %file, i64 0, i32 2)
  %is_whole = icmp eq i64 %length, %wanted
  br i1 %is_whole, label %map, label %misfit
map:
  ; PROT_READ, MAP_PRIVATE
  %start = call ptr @mmap(ptr null, i64 %length, i32 1, i32 2, i32 %file, i64 0)
  call i32 @close(i32 %file)
  %is_mapped = icmp ne ptr %start, inttoptr (i64 -1 to ptr)
  br i1 %is_mapped, label %compare, label %unreadable
compare:
  %difference = call i32 @memcmp(ptr %start, ptr @tw_weights_header, i64 64)
  %is_ours = icmp eq i32 %difference, 0
  br i1 %is_ours, label %take, label %foreign
take:
  %first = getelementptr i8, ptr %start, i64 64
  store atomic ptr %first, ptr @tw_weights release, align 8
  ret i1 true
unreadable:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @tw_message, i64 1024, ptr @tw_cannot_read, ptr %path)
  ret i1 false
misfit:
  call i32 @close(i32 %file)
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @tw_message, i64 1024, ptr @tw_other_length, ptr %path, i64 %length, i64 %wanted)
  ret i1 false
foreign:
  call i32 @munmap(ptr %start, i64 %length)
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @tw_message, i64 1024, ptr @tw_other_weights, ptr %path)
  ret i1 false
}

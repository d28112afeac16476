//! What the kernel tells of another thread of the process.

fn read(thread: u32, file: &str) -> Option<String> {
    std::fs::read(format!("/proc/self/task/{thread}/{file}"))
        .ok()
        .map(|bytes| String::from_utf8_lossy(&bytes).into())
}

/// A thread's `status` file.
pub(crate) struct Status(String);

impl Status {
    pub fn of(thread: u32) -> Option<Status> {
        read(thread, "status").map(Status)
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
    }

    /// The signals that the thread blocks.
    pub fn blocked(&self) -> Option<u64> {
        u64::from_str_radix(self.field("SigBlk:")?, 16).ok()
    }
}

/// Whether a thread is in a sleep that a signal can end. `None` if the kernel doesn't tell.
pub(crate) fn is_asleep(thread: u32) -> Option<bool> {
    Some(read(thread, "stat")?.rsplit_once(") ")?.1.starts_with('S'))
}

/// A wait on a futex, with no time limit.
pub(crate) struct EndlessWait {
    /// The futex's address.
    pub address: u64,
    /// The value that the futex had when the wait began.
    pub value: u32,
    /// Whether the thread has told the kernel that no other process uses the futex.
    pub is_private: bool,
}

/// The system call that a thread sleeps in.
#[derive(Hash)]
pub(crate) struct SystemCall {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    pub sp: u64,
    pub ip: u64,
}

impl SystemCall {
    /// `None` if the kernel doesn't tell, and `Some(None)` if the thread is in no system call.
    pub fn of(thread: u32) -> Option<Option<SystemCall>> {
        read(thread, "syscall").map(|text| SystemCall::parse(&text))
    }

    /// The call as a wait on a futex with no time limit, if it is one.
    pub fn endless_wait(&self) -> Option<EndlessWait> {
        let [address, operation, value, limit, ..] = self.arguments;
        let command = operation as i32 & !(libc::FUTEX_CLOCK_REALTIME | libc::FUTEX_PRIVATE_FLAG);
        let waits =
            self.number == libc::SYS_futex && [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&command);
        let is_private = operation as i32 & libc::FUTEX_PRIVATE_FLAG != 0;
        (waits && limit == 0).then_some(EndlessWait { address, value: value as u32, is_private })
    }

    fn parse(text: &str) -> Option<SystemCall> {
        let mut words = text.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let words = Vec::from_iter(words.map_while(|word| u64::from_str_radix(word.get(2..)?, 16).ok()));
        let [arguments @ .., sp, ip]: [u64; 8] = words.try_into().ok()?;
        Some(SystemCall { number, arguments, sp, ip })
    }
}

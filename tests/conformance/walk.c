/*
 * walk FIRST COUNT [--jumbo]
 *
 * Makes seeded random calls on the umad device file, and prints all that comes of each. It holds no
 * expected values: compare its output on Linux with that under madlab. See README.md.
 */
#define main probe_main
#include "probe.c" /* for its helpers */
#undef main

enum { STEPS = 30, AGENTS = 4, SETTLE_MS = 12, FILES = 3 };

static uint64_t state;
static struct agent agents[AGENTS];
static struct { struct agent by; struct msg *m; } seen[512];
static int seen_count, main_class, main_base;

static int below(int n)
{
	state = state * 6364136223846793005u + 1442695040888963407u;
	return (state >> 33) % n;
}

#define ANY(...) ((int[]){ __VA_ARGS__ }[below(sizeof((int[]){ __VA_ARGS__ }) / sizeof(int))])

static int file_number(int fd)
{
	int number = 0;
	while (files[number] != fd)
		number++;
	return number;
}

static int any_class(void)
{
	return below(12) ? main_class : ANY(SA, BM, DEVICE, SIMPLE, VENDOR, 0x07, 0x10, 0x4f);
}

static int any_method(void)
{
	return below(8) ? ANY(GET, SET, SEND) : ANY(TRAP, REPORT, GET_TABLE, GET | RESP, 0);
}

static void enrol(int index)
{
	int cls = any_class();
	uint64_t methods = index < 3 && below(5) ? BIT(GET + index) : 0;
	if (!below(4))
		methods |= BIT(any_method() & 63);
	struct claim2 c = claim(below(15) ? cls : 0, methods);
	enum mode mode = PLAIN;
	if (data_at(cls) > AT_RMPP || !below(10))
		mode = ANY(PLAIN, STACK_RMPP, STACK_RMPP, RAW_RMPP, RAW_RMPP);
	c.rmpp = mode != PLAIN;
	c.flags = mode == RAW_RMPP ? UMAD_USER_RMPP : 0;
	if (!below(6)) /* Spoil its class, version, flags, methods, OUI or RMPP version. */
		((uint8_t *)&c)[ANY(8, 9, 12, 16, 31, 32, 34, 35, 36)] ^= ANY(1, 2, 0x40, 0x80, 0xb2);
	int fd = files[below(FILES)], id = below(5) ? register2(fd, c) : register1(fd, c);
	agents[index] = (struct agent){ fd, id < 0 ? 31 : id, mode };
	printf("register %d.%d class=%#x methods=%#lx mode=%d: %s\n", file_number(fd), id, c.cls,
	       methods, mode, outcome(id));
}

/* The upper halves of TIDs differ from run to run, so they are numbered as they turn up. */
static int high_number(uint32_t high)
{
	static uint32_t known[256];
	static int count = 1;
	for (int i = 0; i < count; i++)
		if (known[i] == high)
			return i;
	known[count] = high;
	return count++;
}

static void show(struct msg *m)
{
	uint32_t sum = 0;
	for (int i = AT_CLASS_HEADER; i < m->len; i++)
		sum = sum * 31 + m->mad[i];
	printf("head=%08x,%08x tid=%d:%u mod=%u rmpp=%08x,%d,%d len=%d sum=%08x", load32(m, 0),
	       load32(m, AT_STATUS), high_number(load32(m, AT_TID_HIGH)), load32(m, AT_TID),
	       load32(m, AT_MODIFIER), load32(m, AT_RMPP), load32(m, AT_SEG),
	       load32(m, AT_PAYLEN), m->len, sum);
}

static int any_size(int cls)
{
	int room = segment_room(cls, base_version);
	return ANY(0, 1, room - 1, room, room + 1, 2 * room, 2 * room + 5, 3 * room + 7);
}

static struct msg *any_message(int cls, int method, uint32_t tid, enum mode mode)
{
	if (data_at(cls) == AT_RMPP || !below(5))
		return mad(cls, method, tid, below(6) ? 256 : ANY(36, 40, 56, 63, 64, 100, 257, 2048));
	int size = any_size(cls);
	if (mode == STACK_RMPP)
		return bulk(cls, method, tid, size);
	int count = size ? (size - 1) / segment_room(cls, base_version) + 1 : 1;
	return segment(cls, method, tid, below(2) ? 1 : 1 + below(count), size);
}

static void step(void)
{
	static struct { struct agent by; struct msg *m; } last;
	int index = below(AGENTS), choice = below(20);
	struct agent by = agents[index];
	struct msg *m;
	if (!choice) {
		printf("unregister %d.%d: %s\n", file_number(by.fd), by.id, outcome(unregister(by.fd, by.id)));
		return enrol(index);
	} else if (choice < 6 && last.m) {
		/* The last one again, or a later segment of it. */
		by = last.by;
		m = memcpy(blank(), last.m, 16384);
		if (choice > 1 && m->mad[AT_TYPE] == DATA) {
			m->mad[AT_FLAGS] = ACTIVE | ANY(0, 0, LAST);
			store32(m, AT_SEG, load32(m, AT_SEG) + ANY(1, 1, 1, 2, -1));
			store32(m, AT_PAYLEN, ANY(0, 3, 50, 220, 221));
		}
	} else if (choice < 14 && seen_count) {
		int recent = seen_count - 1 - below(seen_count < 3 ? seen_count : 3);
		struct msg *to = seen[recent].m;
		if (below(6))
			by = seen[recent].by;
		if ((to->mad[AT_FLAGS] & ACTIVE) && data_at(to->mad[AT_CLASS]) > AT_RMPP && by.mode != STACK_RMPP && below(4)) {
			int type = below(8) ? ACK : ANY(STOP, ABORT, 0, 5), n = load32(to, AT_SEG) + ANY(0, 0, 0, 0, -1, 1);
			int code = type == ACK && below(20) ? 0 : ANY(0, 1, 117, 118, 127, 128);
			m = control(to, type, code, n, n + ANY(0, 1, 1, 2, 9, 9, -1));
		} else {
			int method = ANY(to->mad[AT_METHOD] | RESP, to->mad[AT_METHOD] | RESP, GET | RESP,
					 data_at(to->mad[AT_CLASS]) > AT_RMPP ? GET_TABLE | RESP : REPRESS);
			m = answering(to, any_message(to->mad[AT_CLASS], method, 0, by.mode));
		}
	} else {
		int cls = any_class(), method = any_method();
		m = any_message(cls, method, 1 + below(3), by.mode);
	}
	if (!below(10))
		m->mad[ANY(AT_BASE, AT_VERSION, AT_STATUS, AT_MODIFIER + 3, AT_RMPP, AT_TYPE, AT_FLAGS,
			   AT_CODE, AT_SEG, AT_SEG + 3, AT_PAYLEN + 3, AT_OUI + 2)] ^= ANY(1, 2, 4, 0x80, 0x81);
	int timeout = ANY(0, LONG), error = try_send(by, m, timeout, 0) < 0 ? errno : 0;
	printf("write %d.%d timeout=%d ", file_number(by.fd), by.id, timeout);
	show(m);
	printf(": %s\n", error ? error_name(error) : "ok");
	last.by = by, last.m = m;
}

static void listen_to_all(void)
{
	pause_ms(SETTLE_MS);
	if (!below(4)) {
		struct msg *m = blank();
		int file = below(FILES), room = ANY(0, 23, 24, 40, 56, 255, 256, 300);
		long got = read(files[file], m->bytes, HDR + room);
		if (got >= 0 || errno != EAGAIN)
			printf("    read %d into %d: %s length=%u\n", file, room, number_or_error(got), m->h.length);
	}
	for (int file = 0; file < FILES; file++)
		for (struct msg *m; seen_count < COUNT(seen) && (m = receive((struct agent){ files[file] }, 0));) {
			struct agent by = { files[file], m->h.id };
			for (int i = 0; i < AGENTS; i++)
				if (agents[i].fd == by.fd && agents[i].id == by.id)
					by = agents[i];
			seen[seen_count].by = by, seen[seen_count++].m = m;
			printf("    read %d.%d status=%d ", file, by.id, m->h.status);
			show(m);
			puts("");
		}
}

static void walk(void)
{
	main_class = ANY(SA, SA, DEVICE, VENDOR, VENDOR, VENDOR, SIMPLE, BM);
	for (int i = 0; i < FILES; i++)
		open_port();
	for (int i = 0; i < AGENTS; i++)
		enrol(i);
	for (int i = 0; i < STEPS; i++) {
		base_version = below(10) ? main_base : 1;
		step();
		listen_to_all();
	}
}

int main(int argc, char **argv)
{
	if (argc < 3 || !find_port(NULL, 0)) {
		fputs("usage, with an active port: walk FIRST COUNT [--jumbo]\n", stderr);
		return 2;
	}
	int failed = 0;
	main_base = argc > 3 ? JUMBO : 1;
	for (int seed = atoi(argv[1]); seed < atoi(argv[1]) + atoi(argv[2]); seed++) {
		printf("seed %d\n", seed);
		fflush(stdout);
		state = seed * 0x9e3779b97f4a7c15;
		failed |= !run_case(&(struct probe_case){ "walk", walk });
	}
	return failed;
}

"""C++ as people write it, with no declaration. All of it is one source.

In each case `make` builds an object as `x`, and `ask` is what it must answer in the same way after
a round trip. `answer` is what that is. A case with `refusal` must be refused with those words.
"""

from typing import NamedTuple

HEADERS = """
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>
#include <valarray>
"""


class Case(NamedTuple):
    source: str
    make: str
    ask: str = ""
    answer: object = None
    refusal: tuple[str, ...] = ()


CASES = {
    "several members in one declaration": Case(
        "struct Point { double x = 0, y{1}, z[2][2] = {}; unsigned long long int id; };",
        "x = p.Point(1.5, -2, [[1, 2], [3, 4]], 2**64 - 1)",
        "x.x, x.y, [list(row) for row in x.z], x.id",
        (1.5, -2, [[1, 2], [3, 4]], 2**64 - 1),
    ),
    "private state and no default constructor": Case(
        """
        class Account {
          const std::string owner_;
          long cents_;
          std::vector<long> history_;
          long share_ = 100 / cents_;

         public:
          Account(std::string owner, long cents) : owner_(std::move(owner)), cents_(cents) {}
          void deposit(long cents);
          std::string report() const;
          void never_defined();
        };
        void Account::deposit(long cents) { history_.push_back(cents); cents_ += cents; }
        std::string Account::report() const {
          return owner_ + std::to_string(cents_ + share_) + "/" + std::to_string(history_.size());
        }
        """,
        "x = p.Account('ada', cents=5); x.deposit(7)",
        "x.report(), hasattr(x, 'never_defined')",
        ("ada32/1", False),
    ),
    "templates in members": Case(
        """
        struct Index {
          std::map<std::string, std::vector<std::pair<int, float>>> postings;
          std::array<std::optional<int>, (3 > 2) + 1> slots;
          std::variant<std::monostate, int, std::string> last;
          std::unordered_map<int, std::set<int, std::greater<>>> edges;
          std::tuple<int, std::complex<double>> pair;
        };
        """,
        "x = p.Index({'a': [(1, 0.5)]}, [None, 2], 'b', {1: {2, 3}}, (1, 2j))",
        "x.postings == {'a': [(1, 0.5)]}, list(x.slots), x.last, x.edges == {1: {2, 3}}, x.pair",
        (True, [None, 2], "b", True, (1, 2j)),
    ),
    "private nested types": Case(
        """
        class Tree {
          enum Side { left, right };
          struct Node {
            Node(int key, Side side) : key(key), side(side) {}
            int key;
            Side side;
            std::unique_ptr<Node> children[2];
          };
          static std::string walk(const Node* n) {
            if (!n) return "";
            return walk(n->children[0].get()) + std::to_string(n->key) + "lr"[n->side] +
                   walk(n->children[1].get());
          }
          std::unique_ptr<Node> root_;

         public:
          Tree& add(int key) {
            Side side = left;
            auto* at = &root_;
            while (*at) at = &(*at)->children[side = key < (*at)->key ? left : right];
            *at = std::make_unique<Node>(key, side);
            return *this;
          }
          std::string keys() const { return walk(root_.get()); }
        };
        """,
        "x = p.Tree(); x.add(5).add(2).add(8)",
        "x.add(3).keys(), type(x).Side.right.name",
        ("2l3r5l8r", "right"),
    ),
    "inheritance behind pointers": Case(
        """
        class Shape {
         public:
          explicit Shape(std::string name) : name_(std::move(name)) {}
          virtual ~Shape() = default;
          virtual double area() const = 0;
          const std::string& name() const { return name_; };

         private:
          std::string name_;
        };
        class Square final : public Shape {
          double side_;
          double area() const override { return side_ * side_; };

         public:
          explicit Square(double side) : Shape("square"), side_(side) {}
        };
        struct Drawing {
          std::vector<std::shared_ptr<Shape>> shapes;
          double total() const {
            double sum = 0;
            for (auto& one : shapes) sum += one->area();
            return sum;
          }
        };
        """,
        """
        class Blob(p.Shape):
            def area(self): return 0.5
        square = p.Square(3)
        x = p.Drawing([square, Blob('blob'), square])
        """,
        "x.total(), [one.name() for one in x.shapes], x.shapes[0] is x.shapes[2]",
        (18.5, ["square", "blob", "square"], True),
    ),
    "a diamond": Case(
        """
        struct Device { explicit Device(int id) : id(id) {} virtual ~Device() {} int id; };
        struct Reader : virtual Device { Reader() : Device(1) {} int read = 2; };
        struct Writer : public virtual Device { Writer(int n) : Device(1), written(n) {}
                                                int written; };
        struct Disk : Reader, Writer { Disk(int id) : Device(id), Writer(id + 1) {} };
        """,
        "x = p.Disk(7); x.read = 3",
        "x.id, x.read, x.written, isinstance(x, p.Device)",
        (7, 3, 8, True),
    ),
    "a private base and inherited constructors": Case(
        """
        struct Tally {
          Tally(int start, int step = 2) : count(start), step(step) {}
          int count, step;
        };
        struct Loud : Tally { using Tally::Tally; int shouts = 0; };
        class Clock : Loud {
         public:
          explicit Clock(const Loud& from) : Loud(from) {}
          int tick() { return ++shouts * 100 + (count += step); }
        };
        """,
        "x = p.Clock(p.Loud(10)); x.tick()",
        "x.tick()",
        214,
    ),
    "comments and strings that look like code": Case(
        r"""
        // struct Ghost { int a; };
        struct Tricky /* : Base { */ {
          /* int hidden; }; */ std::string text = "}; struct X { int y; // \" {";
          char brace = '}', quote = '"', apostrophe = '\'';  // int gone; }
          std::string raw = R"x(" }; int z; )" [[=ip::transient]]
          # 1 "nowhere" 1 )x";
          int big = 1'000'000, größe = 2;
          const char* sign() const { return "{"; }
        };
        """,
        "x = p.Tricky(); x.big += 1; x.größe = 3; x.text += '!'",
        "x.text[-3:], x.brace, 'transient' in x.raw, x.big, x.größe, x.sign(), hasattr(p, 'Ghost')",
        (" {!", "}", True, 1000001, 3, "{", False),
    ),
    "members from macros and conditions": Case(
        """
        #define SETTING(type, name) private: type name##_{}; \\
                                    public: void set_##name(type v) { name##_ = v; }
        #define AXES u, v
        #define WIDTH 2
        class Settings {
          SETTING(int, depth)
          float AXES, row[WIDTH];
        #if WIDTH > 2
          void* absent;
        #else
          int present = 0;
        #endif
        };
        """,
        "x = p.Settings(u=1, v=2, row=[3, 4], present=5); x.set_depth(6)",
        "x.depth_, x.u, x.v, list(x.row), x.present",
        (6, 1, 2, [3, 4], 5),
    ),
    "locks": Case(
        """
        class Queue {
          mutable std::mutex lock_;
          std::condition_variable ready_;
          std::unique_ptr<std::recursive_mutex> other_ = std::make_unique<std::recursive_mutex>();
          std::once_flag filled_;
          std::atomic<int> taken_{0};
          std::deque<int> items_;

         public:
          int take() {
            std::call_once(filled_, [&] { items_ = {1, 2, 3}; });
            std::scoped_lock both(lock_, *other_);
            const int item = items_.front();
            items_.pop_front();
            return item * 10 + ++taken_;
          }
        };
        """,
        "x = p.Queue(); x.take()",
        "x.take()",
        22,
    ),
    "random numbers": Case(
        """
        struct Noise {
          explicit Noise(unsigned seed) : engine(seed), sums(0.0, 2) {}
          double draw() { sums[0] += normal(engine) + dice(engine); return sums.sum(); }
          std::mt19937 engine;
          std::normal_distribution<double> normal{1, 0.1};
          std::uniform_int_distribution<> dice{1, 6};
          std::valarray<double> sums;
        };
        """,
        "x = p.Noise(4); x.draw(); x.twin = p.Noise(4); x.twin.draw(); x.next = x.twin.draw()",
        "x.draw() == x.next",
        True,
    ),
    "a class template": Case(
        """
        template <class T, int N = 2>
        class Ring {
         public:
          struct Slot { T value; bool used; };
          void push(const T& value) { slots_[next_++ % N] = {value, true}; }
          T at(int i) const { return slots_[i].value; }

         private:
          Slot slots_[N] = {};
          int next_ = 0;
        };
        using Words = Ring<std::string>;
        struct Logs { Words words; Ring<double, 3> numbers; };
        """,
        "words = p.Words(); words.push('a'); x = p.Logs(words); x.numbers.push(0.5)",
        "x.words.push('b'), x.words.at(0), x.words.at(1), x.numbers.at(0)",
        (None, "a", "b", 0.5),
    ),
    "the curiously recurring pattern": Case(
        """
        template <typename Derived> struct Counted {
          int twice() { return ++calls + static_cast<Derived*>(this)->value(); }
          int calls = 0;
        };
        struct Fixed : Counted<Fixed> { int value() const { return number; } int number = 10; };
        """,
        "x = p.Fixed(number=20); x.twice()",
        "x.twice()",
        22,
    ),
    "a pointer to the implementation": Case(
        """
        class Widget {
         public:
          Widget();
          ~Widget();
          int press();

         private:
          struct Impl;
          std::unique_ptr<Impl> impl_;
        };
        struct Widget::Impl { int presses = 0; };
        Widget::Widget() : impl_(new Impl) {}
        Widget::~Widget() = default;
        int Widget::press() { return ++impl_->presses; };
        """,
        "x = p.Widget(); x.press()",
        "x.press()",
        2,
    ),
    "namespaces and enums": Case(
        """
        namespace geo::flat {
        namespace { struct Secret { short code = 0; }; }
        enum class Unit : char { metre = 'm', foot = 'f' };
        inline namespace v2 { struct Length { double size; Unit unit; Secret secret; }; }
        }
        """,
        "x = p.Length(2, 'foot', p.Secret(3))",
        "x.size, x.unit is p.Unit.foot, x.secret.code",
        (2, True, 3),
    ),
    "the style of C": Case(
        """
        extern "C" {
        typedef enum { OFF, ON } power_t;
        typedef struct {
          char name[4];
          power_t power;
          unsigned ready : 1, : 2, level : 4;
          struct { float low, high; } range;
        } sensor_t;
        }
        """,
        "x = p.sensor_t(list('abcd'), 'ON', 1, 9); x.range.high = 2.5",
        "''.join(x.name), x.power.name, x.ready, x.level, x.range.high",
        ("abcd", "ON", 1, 9, 2.5),
    ),
    "a cycle": Case(
        """
        struct Team;
        struct Player : std::enable_shared_from_this<Player> {
          std::weak_ptr<Team> team;
          long owners() { return shared_from_this().use_count() > 1; }
        };
        struct Team { std::list<std::shared_ptr<Player>> players; std::vector<Team> juniors; };
        """,
        "x = p.Team(juniors=[p.Team()]); x.players.append(p.Player(x))",
        "x.players[0].team is x, x.players[0].owners(), len(x.juniors)",
        (True, 1, 1),
    ),
    "an aggregate of classes with no default constructor": Case(
        """
        struct Fraction {
          constexpr Fraction(int top, int bottom) noexcept : top(top), bottom(bottom) {}
          Fraction operator+(const Fraction& b) const {
            return {top * b.bottom + b.top * bottom, bottom * b.bottom};
          }
          explicit operator double() const { return double(top) / bottom; }
          auto operator<=>(const Fraction&) const = default;
          friend Fraction operator-(Fraction f) { return {-f.top, f.bottom}; }
          int top, bottom;
        };
        struct Interval {
          const int id;
          Fraction low;
          std::pair<Fraction, int> high;
          std::vector<Fraction> cuts;
        };
        """,
        "half = p.Fraction(1, 2); x = p.Interval(7, half, (half + half, 1), cuts=[half])",
        "x.id, (x.low + x.cuts[0]).top, x.high[0].bottom",
        (7, 4, 4),
    ),
    "a container as a base": Case(
        """
        struct Histogram : std::map<int, int> {
          int add(int key) { return total += ++(*this)[key]; }
          int total = 0;
        };
        """,
        "x = p.Histogram(); x.add(1)",
        "x.add(1)",
        3,
    ),
    "modern syntax": Case(
        """
        struct [[nodiscard]] alignas(32) Modern {
          using Row = std::vector<float>;
          using enum geo::flat::Unit;
          static constexpr int size = 2;
          static inline std::thread* shared = nullptr;
          template <class T> requires std::integral<T> T echo(T value) const { return value; }
          [[deprecated]] auto sum() const& noexcept -> float {
            return [this]<int... I>(std::integer_sequence<int, I...>) { return (row[I] + ...); }(
                std::make_integer_sequence<int, size>{});
          }
          [[no_unique_address]] std::less<> order;
          Row row = Row(size, [] { struct Local { float one = 1; }; return Local().one; }());
          decltype(row)::size_type uses = 0;
          [[=ip::transient]] const float* cursor = nullptr;
          int scratch [[=ip::transient]] = 4, kept = 5;
          void use() { cursor = row.data(); scratch = kept = int(++uses); }
          int peek() const { return scratch * 10 + (cursor != nullptr); }
        };
        """,
        "x = p.Modern(row=[1, 2]); x.use()",
        "x.sum(), x.uses, x.kept, p.Modern().peek()",
        (3, 1, 1, 40),
    ),
    "a layer": Case(
        """
        class Bias : public ip::Layer {
          ip::Tensor forward(const ip::Tensor& x) override {
            ip::Tensor y = x.clone();
            for (float& v : y.values<float>()) v += bias_.values<float>()[0];
            return y;
          }
          ip::Tensor bias_;

         public:
          explicit Bias(float by) : bias_(ip::Tensor::of<float>({1}, {by})) {}
        };
        """,
        """
        class Twice(p.Bias):
            def forward(self, x): return 2 * super().forward(x)
        x = Twice(3)
        """,
        "x(np.ones(1, 'float32')).tolist(), list(x.state_dict())",
        ([8], ["bias_"]),
    ),
    "transient members that follow from others": Case(
        """
        struct Mean {
          Mean(int total, int n) : total(total), n(n) {}
          int total, n;
          [[=ip::transient]] const int mean = total / n;
          int get() const { return mean; }
        };
        struct Window {
          std::vector<int> values{1};
          [[=ip::transient]] const int* first{values.data()};
          int get() const { return *first; }
        };
        """,
        "x = p.Mean(12, 4), p.Window([7] * 100)",
        "x[0].get(), x[1].get()",
        (3, 7),
    ),
    "templates for streams": Case(
        """
        struct Progress {
          template <class S> void save(S& out) const { out << epoch; }
          template <class S> void load(S& in) { in >> epoch; }
          int epoch = 0;
          double rate = 0.1;
        };
        struct Report { void serialize(auto& out) const { out << lines << "\\n"; } int lines = 0; };
        """,
        "x = p.Progress(3, 5), p.Report(2)",
        "x[0].epoch, x[0].rate, x[1].lines",
        (3, 5, 2),
    ),
    "an instance of a template that nothing names": Case(
        """
        typedef struct step { virtual ~step() = default; virtual int on(int) { return 0; } } step_t;
        template <int N> struct Add : step { int on(int x) override { return x + N + calls++; }
                                             int calls = 0; };
        std::shared_ptr<step_t> adder() { return std::make_shared<Add<2>>(); }
        """,
        "x = p.adder(); x.on(0)",
        "x.on(10), isinstance(x, p.step_t)",
        (13, True),
    ),
    "a base with no vtable, behind a pointer": Case(
        "",
        "x = p.Case(p.Plain(5))",
        "x.held.a",
        5,
    ),
    "a derived object that C++ holds by a base with no vtable": Case(
        """
        struct Plain { int a = 1; };
        struct Fancy : Plain { int b = 2; };
        struct Case { std::shared_ptr<Plain> held = std::make_shared<Fancy>(); };
        """,
        "x = p.Case()",
        refusal=("a Fancy", "Give Plain a virtual destructor"),
    ),
    "one that Python has put there": Case(
        "",
        "x = [p.Case(p.Plain()), p.Case(p.Fancy())]",
        refusal=("a Fancy", "Give Plain a virtual destructor"),
    ),
    "a raw pointer": Case(
        "struct Buffer { int size = 0; float *data = nullptr, scale = 1; };",
        "x = p.Buffer()",
        refusal=("Buffer", "'data'", "float*", "[[=ip::transient]]"),
    ),
    "a callback and a thread, inside another class": Case(
        """
        class Timer { std::function<void(int)> on_tick_; std::thread worker_; int (*hook_)(int); };
        struct Scheduler { std::vector<std::shared_ptr<Timer>> timers; };
        """,
        "x = p.Scheduler([p.Timer()])",
        refusal=("Timer", "'on_tick_'", "'worker_'", "'hook_'", "ip::Function"),
    ),
    "a reference and a union": Case(
        """
        struct Cursor {
          explicit Cursor(Point& point) : at(point), whole(0), alias(number) {}
          static inline int number = 0;
          Point& at;
          union { int whole; float real; };
          int Cursor::* which = nullptr;
          std::reference_wrapper<int> alias;
        };
        """,
        "x = p.Cursor(p.Point())",
        refusal=("'at'", "'whole'", "'real'", "which", "'alias'"),
    ),
    "a base from a header": Case(
        'struct Failure : std::runtime_error { Failure() : runtime_error("no") {} int code = 1; };',
        "x = p.Failure()",
        refusal=("Failure", "its base std::runtime_error"),
    ),
}

SOURCE = HEADERS + "\n".join(case.source for case in CASES.values())

// Pins the plugin ABI. Stored messages hold plugins that were compiled against these numbers, so a
// line may be added here for a member at the end of a record, and none may change.
#include <cstddef>

#include "reflect/type_entry.hpp"
#include "tests/cpp/support/expect.hpp"

namespace {

using namespace ironpickle::abi;  // NOLINT(google-build-using-namespace)
using testing::ElementsAre;

template <class T, class... M>
std::vector<std::ptrdiff_t> offsets(M T::*... members) {
  const T object{};
  return {reinterpret_cast<const char*>(&(object.*members)) -
          reinterpret_cast<const char*>(&object)...};
}

/// The slot of a virtual function: a pointer to one holds its byte offset in the vtable.
template <class F>
std::size_t vtable_slot(F function) {
  return std::bit_cast<std::array<std::size_t, 2>>(function)[0] / sizeof(void*);
}

TEST(Abi, ClassesThatPluginsEmbedKeepTheirSizes) {
  EXPECT_THAT((std::vector{sizeof(ip::Layer), sizeof(ip::Tensor), sizeof(ip::Function<void()>),
                           sizeof(ip::Type), sizeof(ip::Plugin), sizeof(ip::Bytes),
                           sizeof(ip::Trust), sizeof(ip::StoredFields), sizeof(ip::Error),
                           sizeof(Callable), sizeof(LayerState)}),
              ElementsAre(24, 16, 16, 8, 8, 16, 32, 8, 16, 8, 8));
}

TEST(Abi, VtablesKeepTheirSlots) {
  struct LayerEnd : ip::Layer {
    virtual void next() {}
  };
  struct CallableEnd : Callable {
    virtual void next() {}
  };
  EXPECT_THAT((std::vector{vtable_slot(&ip::Layer::forward), vtable_slot(&LayerEnd::next)}),
              ElementsAre(2, 3));
  EXPECT_THAT((std::vector{vtable_slot(&Callable::function_type), vtable_slot(&Callable::call),
                           vtable_slot(&CallableEnd::next)}),
              ElementsAre(2, 3, 4));
}

TEST(Abi, RecordsThatMayGrowKeepTheirOffsets) {
  using T = TypeRecord;
  EXPECT_THAT(
      offsets(&T::record_size, &T::kind, &T::flags, &T::size, &T::alignment, &T::cpp_type,
              &T::parts, &T::extent, &T::denominator, &T::declaration, &T::heap, &T::pointer,
              &T::parameters, &T::construct, &T::destroy, &T::move_into, &T::save, &T::load,
              &T::load_new, &T::visit, &T::fill, &T::assemble, &T::reorder, &T::entry),
      testing::ElementsAreArray({0,  4,   6,   8,   16,  24,  32,  48,  56,  64,  72,  80,
                                 88, 104, 112, 120, 128, 136, 144, 152, 160, 168, 176, 184}));
  EXPECT_THAT(offsets(&T::stand_in, &T::rules), ElementsAre(192, 200));
  EXPECT_THAT(offsets(&T::conversion), ElementsAre(208));
  using C = ConversionCalls;
  EXPECT_THAT(offsets(&C::in_place, &C::moves_memory, &C::property, &C::read, &C::write, &C::make,
                      &C::memory_for),
              ElementsAre(4, 5, 8, 16, 24, 32, 40));
  using R = RuleCalls;
  EXPECT_THAT(offsets(&R::rules, &R::blank_is_null, &R::edit, &R::require, &R::load, &R::check,
                      &R::construct_like),
              ElementsAre(8, 24, 32, 40, 48, 56, 64));
  EXPECT_THAT(offsets(&HeapCalls::adopt), ElementsAre(40));
  using D = Declaration;
  EXPECT_THAT(offsets(&D::record_size, &D::name, &D::earlier_names, &D::bases, &D::fields,
                      &D::enumerators, &D::constructors, &D::methods, &D::rebuild, &D::after_load,
                      &D::migrate, &D::extended_type, &D::native_forward),
              ElementsAre(0, 8, 16, 32, 48, 64, 80, 96, 112, 120, 128, 136, 144));
  EXPECT_THAT(offsets(&D::coverage, &D::edits), ElementsAre(152, 160));
  EXPECT_THAT(offsets(&D::calls, &D::layout, &D::unsaved, &D::unfinished_fields, &D::copy),
              ElementsAre(168, 176, 184, 200, 208));
  EXPECT_THAT(offsets(&Unsaved::what, &Unsaved::name, &Unsaved::type), ElementsAre(0, 8, 16));
  using H = LayoutHeader;
  EXPECT_THAT(offsets(&H::id, &H::size, &H::alignment, &H::members, &H::is_trivial,
                      &H::is_interface, &H::place_count, &H::text_size),
              ElementsAre(16, 24, 32, 36, 38, 39, 40, 44));
  EXPECT_THAT(offsets(&LayoutRecord::cpp_type, &LayoutRecord::reached), ElementsAre(8, 16));
  using Calls = CallRecords;
  EXPECT_THAT(offsets(&Calls::static_methods, &Calls::virtual_methods, &Calls::virtuals,
                      &Calls::defaults, &Calls::extended, &Calls::extension_of),
              ElementsAre(8, 24, 40, 56, 72, 80));
  EXPECT_THAT(offsets(&Calls::backward), ElementsAre(88));
  using Back = BackwardRecord;
  EXPECT_THAT(offsets(&Back::takes_many, &Back::is_outdated, &Back::owner, &Back::call),
              ElementsAre(4, 5, 8, 16));
  EXPECT_THAT(offsets(&EditCalls::size, &EditCalls::visit_at, &EditCalls::splice,
                      &EditCalls::visit_key, &EditCalls::put, &EditCalls::erase_key),
              ElementsAre(8, 16, 24, 32, 40, 48));
  EXPECT_THAT(offsets(&HeapCalls::allocate, &HeapCalls::deallocate, &HeapCalls::share,
                      &HeapCalls::make_shared),
              ElementsAre(8, 16, 24, 32));
  EXPECT_THAT(offsets(&PointerCalls::get, &PointerCalls::set), ElementsAre(8, 16));
  EXPECT_THAT(offsets(&WriterCalls::grow, &WriterCalls::on_new_stack, &WriterCalls::value,
                      &WriterCalls::tagged, &WriterCalls::shared),
              ElementsAre(8, 16, 24, 32, 40));
  EXPECT_THAT(offsets(&ReaderCalls::fail, &ReaderCalls::on_new_stack, &ReaderCalls::value,
                      &ReaderCalls::tagged, &ReaderCalls::shared),
              ElementsAre(8, 16, 24, 32, 40));
  using L = ip::LoadOptions;
  EXPECT_THAT(
      offsets(&L::trust, &L::prefer_local_plugins, &L::max_depth, &L::max_objects, &L::max_memory),
      ElementsAre(8, 40, 48, 56, 64));
  EXPECT_THAT(
      offsets(&ip::PluginOptions::by_value, &ip::PluginOptions::carry, &ip::PluginOptions::leave),
      ElementsAre(4, 8, 32));
}

TEST(Abi, FixedRecordsKeepTheirLayouts) {
  EXPECT_THAT(offsets(&Writer::position, &Writer::end, &Writer::calls, &Writer::stack_limit),
              ElementsAre(0, 8, 16, 24));
  EXPECT_THAT(offsets(&Reader::position, &Reader::end, &Reader::calls, &Reader::stack_limit,
                      &Reader::depth_left, &Reader::memory_left, &Reader::unsettled),
              ElementsAre(0, 8, 16, 24, 32, 40, 48));
  EXPECT_THAT(offsets(&FieldRecord::name, &FieldRecord::earlier_names, &FieldRecord::type,
                      &FieldRecord::locate, &FieldRecord::is_const),
              ElementsAre(0, 8, 24, 32, 40));
  EXPECT_THAT(offsets(&BaseRecord::type, &BaseRecord::upcast, &BaseRecord::is_virtual),
              ElementsAre(0, 8, 16));
  EXPECT_THAT(offsets(&Coverage::parts, &Coverage::data_size), ElementsAre(0, 16));
  EXPECT_THAT(offsets(&NamedPart::type, &NamedPart::member, &NamedPart::size),
              ElementsAre(0, 8, 16));
  EXPECT_THAT(offsets(&Parameter::name, &Parameter::type, &Parameter::passing),
              ElementsAre(0, 8, 16));
  EXPECT_THAT(
      offsets(&MethodRecord::name, &MethodRecord::parameters, &MethodRecord::result,
              &MethodRecord::call, &MethodRecord::is_const, &MethodRecord::returns_reference),
      ElementsAre(0, 8, 24, 32, 40, 41));
  EXPECT_THAT(
      (std::vector{sizeof(FieldRecord), sizeof(BaseRecord), sizeof(Enumerator), sizeof(Parameter),
                   sizeof(ConstructorRecord), sizeof(MethodRecord), sizeof(Pointee),
                   sizeof(Argument), sizeof(Callback<>), sizeof(Receiver)}),
      ElementsAre(48, 24, 16, 24, 24, 48, 16, 16, 16, 24));
}

TEST(Abi, TheRecordsOfCallsKeepTheirLayouts) {
  using O = OverrideCall;
  EXPECT_THAT(offsets(&O::object, &O::extension, &O::slot, &O::method, &O::arguments, &O::take,
                      &O::is_noexcept, &O::result_is_writable),
              ElementsAre(0, 8, 16, 24, 32, 40, 56, 57));
  EXPECT_THAT(offsets(&Given::type, &Given::value, &Given::passing, &Given::copy),
              ElementsAre(0, 8, 16, 24));
  EXPECT_THAT((std::vector{sizeof(DefaultRecord), sizeof(VirtualRecord), sizeof(Extension),
                           sizeof(OverrideSlot), sizeof(Given)}),
              ElementsAre(16, 16, 16, 8, 32));
}

TEST(Abi, FilesAndConnectionsKeepTheirLayouts) {
  using P = ip::ParameterOptions;
  EXPECT_THAT(offsets(&ip::SaveOptions::sign, &ip::SaveOptions::overwrite), ElementsAre(8, 48));
  EXPECT_THAT(offsets(&P::only, &P::prefix, &P::dtype, &P::separate), ElementsAre(8, 32, 64, 68));
  EXPECT_THAT((std::vector{sizeof(ip::Archive), sizeof(ip::Encoder), sizeof(ip::Decoder),
                           sizeof(ip::TensorInfo), sizeof(ip::TypeInfo), sizeof(ip::CodeInfo)}),
              ElementsAre(16, 8, 8, 64, 88, 104));
}

TEST(Abi, OptionsGrowPastTheirEarlierSizesAndNeverIntoPadding) {
  EXPECT_THAT(offsets(&ip::LoadOptions::mmap), ElementsAre(72));
  EXPECT_THAT(offsets(&ip::ParameterOptions::mmap), ElementsAre(72));
  EXPECT_THAT(offsets(&ip::PluginOptions::share, &ip::PluginOptions::builds), ElementsAre(56, 80));
  EXPECT_THAT(offsets(&ip::OpenOptions::mmap), ElementsAre(4));
}

TEST(Abi, AWideCallKeepsItsLayouts) {
  struct End : ip::MultiLayer {
    virtual void next() {}
    static std::vector<std::size_t> slots() {
      return {vtable_slot(&End::takes), vtable_slot(&End::forward_many), vtable_slot(&End::next)};
    }
  };
  using T = ip::MultiLayer::Takes;
  EXPECT_THAT(End::slots(), ElementsAre(3, 4, 5));
  EXPECT_THAT(offsets(&T::inputs, &T::optional_inputs, &T::keywords, &T::other_keywords),
              ElementsAre(0, 8, 16, 40));
  EXPECT_THAT(
      (std::vector{sizeof(ip::MultiLayer), sizeof(T), sizeof(ip::Keywords), sizeof(Keyword)}),
      ElementsAre(24, 48, 24, 56));
}

TEST(Abi, LayersOwnSchemaNeverChanges) {
  using namespace std::string_literals;
  EXPECT_EQ(ip::internal::entry_of(ip::detail::record_of<ip::Layer>()).schema_bytes(),
            "\x16\1\x10ironpickle.Layer\1\x09__hooks__\0\x12"s);
}

}  // namespace

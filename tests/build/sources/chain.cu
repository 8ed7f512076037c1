// Structs that the kernel points to and never uses, so that the real build defines none of them.
struct Handle;
struct alignas(32) Leaf { float value; Handle* handle; };
typedef struct { const Leaf* leaves[2]; enum Color { Red } color; } Twig;
namespace tree {
template <class T> class Box { T* item; int count; public: __device__ int size() const { return count; } };
struct Linked { Box<Twig>* box; };
struct Branch : Linked { Branch *left, *right; };
}
using Limb = tree::Branch;
struct Trunk { Limb* limb; };
__global__ void k(Trunk* trunk) {}
